package report

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// results is what the report keeps in memory of each trial. Candidates and tasks are numbered as in the plan.
type results struct {
	trials        []*outcome
	byTask        [][]*outcome // by candidate, then repetition
	byFlag        map[string][]*outcome
	byStatus      map[trial.Status][]*outcome
	candidates    []candidate
	nominal, paid budget.Usage

	candidateAt, taskAt map[string]int
}

type candidate struct {
	trials   int
	usage    budget.Usage
	baseline int
}

// An outcome holds nothing that a public report may not show, apart from its reason.
type outcome struct {
	task, candidate, rep int
	place                int // among its task's trials
	status               trial.Status
	reward               *float64
	endedBy, reason      string
	flags                []string
	steps                []trial.StepResult
	calls, adopted       int
	tokens, episodeMS    int64
	cost, paid           *budget.USD
}

func (o *outcome) id() string { return fmt.Sprintf("%d-%d-%d", o.task+1, o.candidate+1, o.rep) }

const maxFlags = 32

func (r *Report) gather() error {
	r.index()
	for result, err := range r.run.Results() {
		if err != nil {
			return err
		}
		o := &outcome{
			task: r.taskAt[result.Task], candidate: r.candidateAt[result.Harness], rep: result.Rep,
			steps: result.Steps, adopted: result.Adopted,
			status: result.Status, reward: result.Reward, endedBy: result.EndedBy, flags: result.Flags[:min(len(result.Flags), maxFlags)],
			calls: result.Usage.ModelCalls, tokens: result.Usage.Tokens(), episodeMS: result.EpisodeMS, cost: cost(result.Usage), paid: cost(result.Paid),
		}
		if !r.Public {
			o.reason = line(result.Reason, 1000)
		}
		o.place = len(r.byTask[o.task])
		r.trials, r.byTask[o.task] = append(r.trials, o), append(r.byTask[o.task], o)
		if o.status != trial.Graded {
			r.byStatus[o.status] = append(r.byStatus[o.status], o)
		}
		for _, flag := range o.flags {
			r.byFlag[flag] = append(r.byFlag[flag], o)
		}
		r.nominal.Add(result.Usage)
		r.paid.Add(result.Paid)
		r.candidates[o.candidate].trials++
		r.candidates[o.candidate].usage.Add(result.Usage)
	}
	return nil
}

func (r *Report) index() {
	r.results = results{
		byTask: make([][]*outcome, len(r.run.Tasks)), byFlag: map[string][]*outcome{}, byStatus: map[trial.Status][]*outcome{},
		candidateAt: map[string]int{}, taskAt: map[string]int{},
	}
	for i, c := range r.run.Candidates {
		r.candidateAt[c.Label], r.candidates = i, append(r.candidates, candidate{baseline: i})
	}
	for i, t := range r.run.Tasks {
		r.taskAt[t.Name] = i
	}
	for _, c := range r.analysis.Comparisons {
		r.candidates[r.candidateAt[c.Harness]].baseline = r.candidateAt[c.Baseline]
	}
}

// find returns the first of a candidate's trials of a task from rep on, or nil.
func (r *results) find(task, candidate, rep int) *outcome {
	trials := r.byTask[task]
	at, _ := slices.BinarySearchFunc(trials, [2]int{candidate, rep}, func(o *outcome, want [2]int) int {
		return slices.Compare([]int{o.candidate, o.rep}, want[:])
	})
	if at == len(trials) || trials[at].candidate != candidate {
		return nil
	}
	return trials[at]
}

// pairLink opens a trial beside its baseline's, or else beside its neighbour. It is empty for a task's only trial.
func (r *results) pairLink(o *outcome) string {
	a, b := r.find(o.task, r.candidates[o.candidate].baseline, o.rep), o
	if a == nil || a == o {
		trials := r.byTask[o.task]
		a, b = o, trials[(o.place+1)%len(trials)]
	}
	if a == b {
		return ""
	}
	return fmt.Sprintf("pair.html?task=%d&a=%d&arep=%d&b=%d&brep=%d", o.task+1, a.candidate+1, a.rep, b.candidate+1, b.rep)
}

func cost(u budget.Usage) *budget.USD {
	if usd, known := u.Cost(); known {
		return &usd
	}
	return nil
}

const trialsPerPage = 500

// A row is a trial in a list.
type row struct {
	ID, Harness, Task string
	Rep               int
	Status, Reason    string
	Bad               bool
	Reward            *float64
	Calls             int
	Tokens, Cost      string
	Flags             []string
	// Page and Pair are empty in a public report.
	Page, Pair, TaskPage string
}

type listView struct {
	About    string
	WithTask bool
	Rows     []row
	Pager    pager
}

func (r *Report) row(o *outcome, root string) row {
	v := row{
		ID: o.id(), Harness: r.name(r.run.Candidates[o.candidate].Label), Task: r.name(r.run.Tasks[o.task].Name), Rep: o.rep,
		Status: strings.ReplaceAll(name(string(o.status)), "_", " "), Reason: o.reason, Bad: o.status != trial.Graded, Reward: o.reward,
		Calls: o.calls, Tokens: commas(o.tokens), Cost: dollars(o.cost), TaskPage: root + inTask(o),
	}
	for _, flag := range o.flags {
		v.Flags = append(v.Flags, line(flag, 40))
	}
	if r.Public {
		return v
	}
	v.Page = root + "trials/" + v.ID + ".html"
	if pair := r.pairLink(o); pair != "" {
		v.Pair = root + pair
	}
	return v
}

func taskStem(task int) string { return fmt.Sprintf("tasks/%d", task+1) }

// inTask leads to a trial's row among those of its task.
func inTask(o *outcome) string {
	return numbered(taskStem(o.task), o.place/trialsPerPage) + "#t" + o.id()
}

func (r *Report) taskPages(task int) error {
	trials := r.byTask[task]
	return r.list(taskStem(task), r.name(r.run.Tasks[task].Name), listView{About: count(len(trials), "trial") + " of this task."}, trials)
}

func (r *Report) list(stem, title string, v listView, trials []*outcome) error {
	pages := pagesOf(len(trials), trialsPerPage)
	for at := range pages {
		v.Rows, v.Pager = nil, paginate("Page", at, pages, func(n int) string { return numbered(path.Base(stem), n) })
		for _, o := range onPage(trials, at, trialsPerPage) {
			v.Rows = append(v.Rows, r.row(o, "../"))
		}
		if err := r.page(numbered(stem, at), "list", title, v); err != nil {
			return err
		}
	}
	return nil
}

// A concern is a flag or a status that deserves a look.
type concern struct {
	Name, About, Href string
	Trials            int
	// Who names the candidates that have it most often.
	Who    string
	trials []*outcome
}

// concerns writes a list of the trials of each.
func (r *Report) concerns() ([]concern, error) {
	all := []concern{
		{Name: string(trial.HarnessFault), About: "The harness failed. The reward is 0, and it counts.", trials: r.byStatus[trial.HarnessFault]},
		{Name: string(trial.Error), About: "The trial could not be carried out, and has no reward.", trials: r.byStatus[trial.Error]},
	}
	for _, flag := range onPage(slices.Sorted(maps.Keys(r.byFlag)), 0, 4*maxFlags) {
		all = append(all, concern{Name: name(flag), About: meanings[flag], trials: r.byFlag[flag]})
	}
	all = slices.DeleteFunc(all, func(c concern) bool { return len(c.trials) == 0 })
	for i := range all {
		c, stem := &all[i], fmt.Sprintf("flags/%d", i+1)
		c.Href, c.Trials, c.Who = numbered(stem, 0), len(c.trials), r.who(c.trials)
		if err := r.list(stem, c.Name, listView{About: c.About, WithTask: true}, c.trials); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *Report) who(trials []*outcome) string {
	const most = 4
	counts := map[int]int{}
	for _, o := range trials {
		counts[o.candidate]++
	}
	order := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(order, func(a, b int) int { return counts[b] - counts[a] })
	var names []string
	for _, c := range onPage(order, 0, most) {
		names = append(names, fmt.Sprintf("%s (%s)", r.name(r.run.Candidates[c].Label), commas(counts[c])))
	}
	if len(order) > most {
		names = append(names, "and "+commas(len(order)-most)+" more")
	}
	return strings.Join(names, ", ")
}
