package run

import (
	"context"
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// An Estimate predicts the spend of planned trials from the most similar earlier ones. --race can spend less.
type Estimate struct {
	// From counts the earlier trials. Alike counts the planned trials for which an earlier one had the same candidate and task.
	From  int `json:"from_trials"`
	Alike int `json:"alike"`

	// Spend is what would be paid. Unshared is what the trials would use with nothing shared, or nil if they share nothing anyway.
	Spend
	Unshared *Spend `json:"unshared,omitempty"`
}

// A Spend is an expected amount of model calls.
type Spend struct {
	ModelCalls float64 `json:"model_calls"`
	Tokens     float64 `json:"tokens"`
	// Cost uses the current prices. It is nil if some model's price is unknown.
	Cost *budget.USD `json:"cost_usd"`
}

// An amount is a [Spend] while it is being summed. Its cost is in the unit of [budget.USD], and 0 where there is no price.
type amount struct{ calls, tokens, cost float64 }

func amountOf(u budget.Usage, at *price.Price) amount {
	a := amount{calls: float64(u.ModelCalls), tokens: float64(u.Tokens())}
	if at != nil {
		a.cost = float64(replay.CostAt(at, u))
	}
	return a
}

func (a amount) plus(b amount) amount {
	return amount{a.calls + b.calls, a.tokens + b.tokens, a.cost + b.cost}
}

// scaled returns a × part / whole, field by field. Where whole is 0, the field stays as it is.
func (a amount) scaled(part, whole amount) amount {
	scale := func(x, part, whole float64) float64 {
		if whole == 0 {
			return x
		}
		return x * min(part/whole, 1)
	}
	return amount{scale(a.calls, part.calls, whole.calls), scale(a.tokens, part.tokens, whole.tokens), scale(a.cost, part.cost, whole.cost)}
}

func (a amount) spend(priced bool) Spend {
	s := Spend{ModelCalls: a.calls, Tokens: a.tokens}
	if priced {
		s.Cost = new(budget.USD(a.cost))
	}
	return s
}

// A likeness is what an earlier trial has in common with a planned one: a candidate or a harness, an agent, a model and a task.
// An empty part stands for any.
type likeness [4]string

// trialLikenesses lists those by which a trial's usage is predicted, the closest first.
func trialLikenesses(label, agent, model, task string) []likeness {
	return []likeness{{label, agent, model, task}, {"", agent, model, task}, {label, agent, model}, {"", agent, model}, {}}
}

// shareLikenesses lists those by which the part that a harness pays for is predicted, the closest first.
func shareLikenesses(harness, agent, model, task string) []likeness {
	return []likeness{{harness, agent, model, task}, {harness, agent, model}, {harness}}
}

// A sample sums the usage of similar trials, and the part of it that would be paid for.
type sample struct {
	trials      int
	usage, paid budget.Usage
	paidAtMost  budget.Usage // what would be paid if only whole episodes were shared
}

type samples map[likeness]sample

func (all samples) add(keys []likeness, usage, paid budget.Usage) {
	for _, key := range keys {
		s := all[key]
		s.trials++
		s.usage.Add(usage)
		s.paid.Add(paid)
		if paid.ModelCalls > 0 {
			s.paidAtMost.Add(usage)
		}
		all[key] = s
	}
}

// closest returns the sample of the first key that has one, and that key's index. If none has, they are empty and -1.
func (all samples) closest(keys []likeness) (sample, int) {
	for i, key := range keys {
		if s, ok := all[key]; ok {
			return s, i
		}
	}
	return sample{}, -1
}

// estimate predicts the spend of cells from the run in dir. It returns nil if that has no trial to go by.
func (p *Plan) estimate(ctx context.Context, dir string, cells []cell) (*Estimate, error) {
	trials, err := sampleTrials(dir)
	if err != nil || len(trials) == 0 {
		return nil, err
	}
	var shares samples
	if p.ShareReplies && len(p.harnesses) > 1 {
		if shares, err = p.sampleShares(ctx, dir); err != nil {
			return nil, err
		}
	}
	e, priced := &Estimate{From: trials[likeness{}].trials}, true
	var paid, unshared amount
	for _, c := range cells {
		who, task := p.candidates[c.Candidate], p.tasks[c.Task].Name
		at := who.model.Price
		priced = priced && at != nil
		s, rank := trials.closest(trialLikenesses(who.Label, who.Agent, who.Model, task))
		if rank == 0 {
			e.Alike++
		}
		n := float64(s.trials)
		alone := amountOf(s.usage, at).scaled(amount{1, 1, 1}, amount{n, n, n})
		share, _ := shares.closest(shareLikenesses(who.Harness, who.Agent, who.Model, task))
		if !who.agent.UsesTape() { // its commands run again in a branch, which shares no more once one prints something else
			share.paid = share.paidAtMost
		}
		unshared = unshared.plus(alone)
		paid = paid.plus(alone.scaled(amountOf(share.paid, at), amountOf(share.usage, at)))
	}
	if unshared.cost >= 1<<62 {
		return nil, fmt.Errorf("the usage in %s is too large to be true; estimate from another run", dir)
	}
	e.Spend = paid.spend(priced)
	if shares != nil {
		e.Unshared = new(unshared.spend(priced))
	}
	return e, nil
}

func sampleTrials(dir string) (samples, error) {
	earlier, err := runfolder.Open(dir)
	if err != nil {
		return nil, err
	}
	all := samples{}
	for r, err := range earlier.Results() {
		if err != nil {
			return nil, err
		}
		if r.Status != trial.Error { // a trial in error may have run only part of its episode
			all.add(trialLikenesses(r.Harness, r.Agent, r.Model, r.Task), r.Usage, r.Usage)
		}
	}
	return all, nil
}

// sampleShares builds the plan's harnesses, and replays them on the run in dir to see how much each would share with those before it.
func (p *Plan) sampleShares(ctx context.Context, dir string) (samples, error) {
	defer p.Close()
	if err := p.loadHarnesses(ctx); err != nil {
		return nil, err
	}
	harnesses := make([]replay.Harness, len(p.harnesses))
	for i, h := range p.harnesses {
		harnesses[i].Memory = h.memory
		if h.Harness != nil {
			harnesses[i].Module = h.Module
		}
	}
	shares, err := replay.Shares(ctx, dir, harnesses)
	all := samples{}
	for _, s := range shares {
		all.add(shareLikenesses(p.harnesses[s.Harness].name, s.Agent, s.Model, s.Task), s.Unshared, s.Paid)
	}
	return all, err
}
