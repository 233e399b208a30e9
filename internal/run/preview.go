package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Preview is what --dry-run prints. Nothing is built for it, so a harness that is given as source has no digest.
type Preview struct {
	runfolder.Record
	Planned int `json:"planned"`
	// Trials lists the trials that would run, in order. With --race only some of them run, in a different order.
	Trials []PlannedTrial `json:"trials"`
	// Estimate is the expected spend, or nil if there is no earlier run to base it on.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// A PlannedTrial identifies a trial that has yet to run, with the same fields as its result will have.
type PlannedTrial struct {
	Harness string `json:"harness"`
	Task    string `json:"task"`
	Rep     int    `json:"rep"`
}

// NewPreview makes a dry run's read-only checks. It estimates the cost from the run folder earlier, or else from any run in o.Out.
func NewPreview(o Options, earlier string) (*Preview, error) {
	p := newPlan(o)
	if earlier == "" && o.Out != "" && runfolder.HoldsRun(o.Out) {
		earlier = o.Out
	}
	if o.Out != "" && (o.Resume || earlier != o.Out) {
		if err := p.checkOut(); err != nil {
			return nil, err
		}
	}
	if err := inOrder(p.readOnlyChecks, p.findHarnesses, p.checkResume); err != nil {
		return nil, err
	}
	v := &Preview{Record: p.record(), Planned: p.Trials(), Trials: []PlannedTrial{}}
	v.CreatedAt = time.Time{}
	left, err := p.cellsLeft(&v.Record)
	if err != nil {
		return nil, err
	}
	for _, c := range left {
		v.Trials = append(v.Trials, PlannedTrial{p.candidates[c.Candidate].Label, p.tasks[c.Task].Name, c.Rep})
	}
	if earlier != "" {
		v.Estimate, err = p.estimate(earlier, left)
	}
	return v, err
}

// cellsLeft returns the trials that have no reward yet, and that no race has ruled out.
func (p *Plan) cellsLeft(record *runfolder.Record) (left []cell, err error) {
	if p.earlier == nil {
		return slices.Collect(p.cells()), nil
	}
	course := new(runfolder.Course)
	if p.Race {
		if course, err = p.earlier.CourseOf(record); err != nil {
			return nil, err
		}
	}
	for c := range p.cells() {
		label := p.candidates[c.Candidate].Label
		if course.Over || course.Dropped[label] || p.Race && course.Skips(c) {
			continue
		}
		r, err := p.earlier.Result(label, p.tasks[c.Task].Name, c.Rep)
		if err != nil {
			return nil, err
		}
		if r == nil || r.Status == trial.Error {
			left = append(left, c)
		}
	}
	return left, nil
}

// findHarnesses checks that each harness exists, and identifies those that need no build.
func (p *Plan) findHarnesses() error {
	for _, h := range p.harnesses {
		if _, err := os.Stat(h.path); err != nil && h.path != runfolder.Bare {
			return fmt.Errorf("there is no harness at %s; name a folder, a source file or a .wasm, or none", h.path)
		}
		if filepath.Ext(h.path) == ".wasm" {
			h.digest, _ = digest.File(h.path) // a real run reports a file that cannot be read
		}
	}
	return nil
}

// An Estimate predicts the spend of planned trials from the most similar earlier ones. --share-replies and --race can spend less.
type Estimate struct {
	// From counts the earlier trials. Alike counts the planned trials for which an earlier one had the same candidate and task.
	From  int `json:"from_trials"`
	Alike int `json:"alike"`

	ModelCalls float64 `json:"model_calls"`
	Tokens     float64 `json:"tokens"`
	// Cost uses the current prices. It is nil if some model's price is unknown.
	Cost *budget.USD `json:"cost_usd"`
}

type usageSum struct {
	trials int
	usage  budget.Usage
}

// similarityKeys lists what an earlier trial may have in common with a planned one, the closest match first.
func similarityKeys(label, agent, model, task string) [5][4]string {
	return [5][4]string{{label, agent, model, task}, {"", agent, model, task}, {label, agent, model}, {"", agent, model}, {}}
}

func (p *Plan) estimate(dir string, cells []cell) (*Estimate, error) {
	earlier, err := runfolder.Open(dir)
	if err != nil {
		return nil, err
	}
	e, samples := &Estimate{}, map[[4]string]usageSum{}
	for r, err := range earlier.Results() {
		if err != nil {
			return nil, err
		}
		if r.Status == trial.Error { // a trial in error may have run only part of its episode
			continue
		}
		e.From++
		for _, key := range similarityKeys(r.Harness, r.Agent, r.Model, r.Task) {
			s := samples[key]
			s.usage.Add(r.Usage)
			samples[key] = usageSum{s.trials + 1, s.usage}
		}
	}
	if e.From == 0 {
		return nil, nil
	}
	cost, known := 0.0, true
	for _, c := range cells {
		who := p.candidates[c.Candidate]
		for i, key := range similarityKeys(who.Label, who.Agent, who.Model, p.tasks[c.Task].Name) {
			s := samples[key]
			if s.trials == 0 {
				continue
			}
			if i == 0 {
				e.Alike++
			}
			e.ModelCalls += float64(s.usage.ModelCalls) / float64(s.trials)
			e.Tokens += float64(s.usage.Tokens()) / float64(s.trials)
			known = known && who.model.Price != nil
			if known {
				cost += s.cost(who.model)
			}
			break
		}
	}
	if cost >= 1<<62 {
		return nil, fmt.Errorf("the usage in %s is too large to be true; estimate from another run", dir)
	}
	if known {
		e.Cost = new(budget.USD(cost))
	}
	return e, nil
}

// cost returns the cost on m of an average trial. It prices the average model call, since rates can depend on a call's size.
func (s usageSum) cost(m *model.Model) float64 {
	u, calls := s.usage, int64(max(s.usage.ModelCalls, 1))
	call := budget.Usage{
		InputTokens: u.InputTokens / calls, CachedTokens: u.CachedTokens / calls, CacheWriteTokens: u.CacheWriteTokens / calls,
		CacheWrite1hTokens: u.CacheWrite1hTokens / calls, OutputTokens: u.OutputTokens / calls,
	}
	return float64(m.Price.Cost(call)) * float64(calls) / float64(s.trials)
}
