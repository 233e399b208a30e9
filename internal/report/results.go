package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// results indexes the run's trials in memory. Candidates and tasks are numbered from 0, in the order of the run's plan.
type results struct {
	trials          []*outcome
	byTask          [][]*outcome          // Each task's trials are sorted by candidate, and then by repetition.
	byDoubt, byNote map[string][]*outcome // The key is a flag.
	retried         []*outcome
	byStatus        map[trial.Status][]*outcome
	candidates      []candidate
	nominal, paid   budget.Usage // Both include learning, and paid includes controls.
	learning        budget.Usage

	candidateAt, taskAt map[string]int // These map a label or a name to its number.
}

type candidate struct {
	trials   int
	usage    budget.Usage
	baseline int // The index of this candidate's baseline, or its own index if it has none.
}

// An outcome is the part of a trial's result that the pages show. A public report leaves reason empty, and may show all the rest.
type outcome struct {
	task, candidate, rep int
	index                int // The trial's index in byTask[task].
	status               trial.Status
	reward               *float64
	endedBy, reason      string
	flags, doubts        []string // The flags include the doubts.
	doubtful             bool
	discarded            int
	regraded             *oracle.Regraded
	from                 *trial.Origin
	steps                []trial.StepResult
	calls, adopted       int
	tokens, episodeMS    int64
	cost, paid           *budget.USD
}

func (o *outcome) id() string { return fmt.Sprintf("%d-%d-%d", o.task+1, o.candidate+1, o.rep) }

// notes returns the flags that put no reward in doubt.
func (o *outcome) notes() []string {
	return slices.DeleteFunc(slices.Clone(o.flags), func(flag string) bool { return slices.Contains(o.doubts, flag) })
}

const maxFlags = 32

func (r *Report) loadResults() error {
	r.indexPlan()
	for result, err := range r.stored.Results() {
		if err != nil {
			return err
		}
		o := &outcome{
			task: r.taskAt[result.Task], candidate: r.candidateAt[result.Harness], rep: result.Rep,
			status: result.Status, reward: result.Reward, endedBy: result.EndedBy, flags: onPage(result.Flags, 0, maxFlags),
			doubts: onPage(result.Doubts, 0, maxFlags), doubtful: result.Doubtful(), discarded: result.DiscardedTries(), regraded: result.Regraded,
			from: result.From, steps: result.Steps, adopted: result.Adopted, episodeMS: result.EpisodeMS,
			calls: result.Usage.ModelCalls, tokens: result.Usage.Tokens(), cost: compare.Cost(result.Usage), paid: compare.Cost(result.Paid),
		}
		if !r.Public {
			o.reason = oneLine(result.Reason, 1000)
		}
		r.index(o)
		r.nominal.Add(result.Usage)
		r.paid.Add(result.Paid)
		r.candidates[o.candidate].trials++
		r.candidates[o.candidate].usage.Add(result.Usage)
	}
	for _, row := range r.analysis.Leaderboard {
		controls, err := r.stored.PaidForControls(row.Harness)
		if err != nil {
			return err
		}
		r.paid.Add(controls)
		if l := row.Learning; l != nil {
			r.learning.Add(l.Usage)
			r.nominal.Add(l.Usage)
			r.paid.Add(l.Paid)
			r.candidates[r.candidateAt[row.Harness]].usage.Add(l.Usage)
		}
	}
	return nil
}

// index adds a trial to each list that it belongs in.
func (r *results) index(o *outcome) {
	o.index = len(r.byTask[o.task])
	r.trials = append(r.trials, o)
	r.byTask[o.task] = append(r.byTask[o.task], o)
	if o.status != trial.Graded {
		r.byStatus[o.status] = append(r.byStatus[o.status], o)
	}
	if o.discarded > 0 {
		r.retried = append(r.retried, o)
	}
	for _, flag := range o.doubts {
		r.byDoubt[flag] = append(r.byDoubt[flag], o)
	}
	for _, flag := range o.notes() {
		r.byNote[flag] = append(r.byNote[flag], o)
	}
}

func (r *Report) indexPlan() {
	r.results = results{
		byTask: make([][]*outcome, len(r.run.Tasks)), byStatus: map[trial.Status][]*outcome{},
		byDoubt: map[string][]*outcome{}, byNote: map[string][]*outcome{},
		candidateAt: map[string]int{}, taskAt: map[string]int{},
	}
	for i, c := range r.run.Candidates {
		r.candidateAt[c.Label] = i
		r.candidates = append(r.candidates, candidate{baseline: i})
	}
	for i, t := range r.run.Tasks {
		r.taskAt[t.Name] = i
	}
	for _, c := range r.analysis.Comparisons {
		r.candidates[r.candidateAt[c.Harness]].baseline = r.candidateAt[c.Baseline]
	}
}

// find returns a candidate's first trial of a task whose repetition is rep or later, or nil if there is none.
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

// pairLink returns the URL of the page that shows a trial beside the baseline's trial, or failing that, beside the task's next
// trial. It returns "" for a task's only trial.
func (r *results) pairLink(o *outcome) string {
	a, b := r.find(o.task, r.candidates[o.candidate].baseline, o.rep), o
	if a == nil || a == o {
		trials := r.byTask[o.task]
		a, b = o, trials[(o.index+1)%len(trials)]
	}
	if a == b {
		return ""
	}
	return fmt.Sprintf("pair.html?task=%d&a=%d&arep=%d&b=%d&brep=%d", o.task+1, a.candidate+1, a.rep, b.candidate+1, b.rep)
}

const trialsPerPage = 500

// A trialRow is one trial in a list of trials.
type trialRow struct {
	ID, Harness, Task string
	Rep               int
	Status, Reason    string
	Bad               bool
	Reward            *float64
	Calls             int
	Tokens, Cost      string
	Doubts, Notes     []string
	// Page, Pair and TaskPage link to the trial, its side-by-side view and its task. Page and Pair are empty in a public report.
	Page, Pair, TaskPage string
}

type listView struct {
	About    string
	WithTask bool
	Rows     []trialRow
	Pager    pager
}

// row describes a trial for a page. root is the relative path from that page to the report's top folder.
func (r *Report) row(o *outcome, root string) trialRow {
	v := trialRow{
		ID: o.id(), Harness: r.name(r.run.Candidates[o.candidate].Label), Task: r.name(r.run.Tasks[o.task].Name), Rep: o.rep,
		Status: strings.ReplaceAll(name(string(o.status)), "_", " "), Reason: o.reason, Bad: o.status != trial.Graded, Reward: o.reward,
		Calls: o.calls, Tokens: commas(o.tokens), Cost: dollars(o.cost), TaskPage: root + taskPageLink(o),
	}
	for _, flag := range o.doubts {
		v.Doubts = append(v.Doubts, oneLine(flag, 40))
	}
	for _, flag := range o.notes() {
		v.Notes = append(v.Notes, oneLine(flag, 40))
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

// taskPageLink returns the address of a trial's row on its task's page.
func taskPageLink(o *outcome) string {
	return pageFile(taskStem(o.task), o.index/trialsPerPage) + "#t" + o.id()
}

func (r *Report) writeTaskPages(task int) error {
	trials := r.byTask[task]
	v := listView{About: count(len(trials), "trial") + " of this task."}
	return r.writeList(taskStem(task), r.name(r.run.Tasks[task].Name), v, trials)
}

func (r *Report) writeList(stem, title string, v listView, trials []*outcome) error {
	pages := pageCount(len(trials), trialsPerPage)
	for at := range pages {
		v.Rows = nil
		v.Pager = paginate("Page", at, pages, func(n int) string { return pageFile(path.Base(stem), n) })
		for _, o := range onPage(trials, at, trialsPerPage) {
			v.Rows = append(v.Rows, r.row(o, "../"))
		}
		if err := r.writePage(pageFile(stem, at), "list", title, v); err != nil {
			return err
		}
	}
	return nil
}
