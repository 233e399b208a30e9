package run

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// An Estimate is what some trials would spend if each were like the nearest earlier ones. Shared replies and a race
// make it less.
type Estimate struct {
	// From counts the earlier trials. Alike counts the planned ones that have one of the same candidate and task.
	From  int `json:"from_trials"`
	Alike int `json:"alike"`

	ModelCalls float64 `json:"model_calls"`
	Tokens     float64 `json:"tokens"`
	// Cost is at today's prices, and nil if a model has none.
	Cost *budget.USD `json:"cost_usd"`
}

// A sample sums earlier trials.
type sample struct {
	trials int
	usage  budget.Usage
}

// likeness lists what an earlier trial may have in common with a planned one, the most first.
func likeness(label, agent, model, task string) [5][4]string {
	return [5][4]string{{label, agent, model, task}, {"", agent, model, task}, {label, agent, model}, {"", agent, model}, {}}
}

func (p *Plan) estimate(dir string, cells []cell) (*Estimate, error) {
	earlier, err := runfolder.Open(dir)
	if err != nil {
		return nil, err
	}
	e, samples := &Estimate{}, map[[4]string]sample{}
	for r, err := range earlier.Results() {
		if err != nil {
			return nil, err
		} else if r.Status == trial.Error { // it was cut short
			continue
		}
		e.From++
		for _, key := range likeness(r.Harness, r.Agent, r.Model, r.Task) {
			s := samples[key]
			s.usage.Add(r.Usage)
			samples[key] = sample{s.trials + 1, s.usage}
		}
	}
	if e.From == 0 {
		return nil, nil
	}
	cost, known := 0.0, true
	for _, c := range cells {
		who := p.candidates[c.Candidate]
		for i, key := range likeness(who.Label, who.Agent, who.Model, p.tasks[c.Task].Name) {
			s := samples[key]
			if s.trials == 0 {
				continue
			} else if i == 0 {
				e.Alike++
			}
			e.ModelCalls += float64(s.usage.ModelCalls) / float64(s.trials)
			e.Tokens += float64(s.usage.Tokens()) / float64(s.trials)
			if known = known && who.model.Price != nil; known {
				cost += s.cost(who.model)
			}
			break
		}
	}
	if cost >= 1<<62 {
		return nil, fmt.Errorf("the usage in %s is too large to be true; estimate from another run", dir)
	} else if known {
		e.Cost = new(budget.USD(cost))
	}
	return e, nil
}

// cost prices a mean trial by its mean call, since a price depends on the size of each call.
func (s sample) cost(m *model.Model) float64 {
	u, calls := s.usage, int64(max(s.usage.ModelCalls, 1))
	call := budget.Usage{
		InputTokens: u.InputTokens / calls, CachedTokens: u.CachedTokens / calls, CacheWriteTokens: u.CacheWriteTokens / calls,
		CacheWrite1hTokens: u.CacheWrite1hTokens / calls, OutputTokens: u.OutputTokens / calls,
	}
	return float64(m.Price.Cost(call)) * float64(calls) / float64(s.trials)
}
