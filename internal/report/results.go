package report

import (
	"fmt"
	"slices"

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
