package evidence

import (
	"math"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A CostFit is what is believed of the changes' effects on cost. They multiply, so its gains are logarithms.
type CostFit struct {
	*Fit
	// Seed is the first seed's mean cost over the tasks that anyone has played, in the trials' unit. It is more than 0.
	Seed float64
}

// fitCost fits the logarithms of the costs, and then corrects that by one step of a gamma regression. Logarithms alone would make
// little of a few very dear episodes, which the bill holds in full.
func (d *design) fitCost() *CostFit {
	const usualVariance = 0.2
	costs := d.positiveCosts()
	o := outcome{weights: map[taskKey]float64{}, noise: usualVariance, values: make([]float64, len(costs))}
	for _, t := range d.tasks {
		o.weights[t.taskKey] = stats.Mean(d.distinctDraws(t, costs)) // A dear task has a larger part in the mean cost.
	}
	d.normalize(o.weights)
	for i, t := range d.trials {
		o.values[i] = o.weights[taskKey{t.Split, t.Task}] * math.Log(costs[i])
	}
	effects, seedCosts := d.fit(o, costPrior).explain(costs)
	for i, t := range d.trials {
		key := taskKey{t.Split, t.Task}
		o.values[i] = o.weights[key] * (effects[i] + costs[i]/(seedCosts[key]*math.Exp(effects[i])) - 1)
	}
	f := &CostFit{Fit: d.fit(o, costPrior), Seed: math.SmallestNonzeroFloat64}
	_, seedCosts = f.explain(costs)
	for _, t := range d.tasks {
		f.Seed += seedCosts[t.taskKey] / float64(len(d.tasks))
	}
	return f
}

// positiveCosts returns the trials' costs, with a small one in place of each 0.
func (d *design) positiveCosts() (costs []float64) {
	for _, t := range d.trials {
		costs = append(costs, t.Cost)
	}
	least := max(stats.Mean(costs)/1000, 1e-100)
	for i := range costs {
		costs[i] = max(costs[i], least)
	}
	return costs
}

// explain returns the effect that the fit gives each trial's candidate, and what the first seed then costs on each task.
func (f *Fit) explain(costs []float64) (effects []float64, seedCosts map[taskKey]float64) {
	byCandidate := map[task.Split][]float64{}
	for _, split := range []task.Split{task.Train, task.Validation} {
		byCandidate[split] = make([]float64, len(f.candidates))
		for n := range f.term {
			byCandidate[split][n] = f.sum(f.difference(VersionOf(f.candidates, n), Version{}, split))
		}
	}
	asSeed := make([]float64, len(costs))
	for i, t := range f.trials {
		effects = append(effects, byCandidate[t.Split][t.Candidate])
		asSeed[i] = costs[i] / math.Exp(effects[i])
	}
	seedCosts = map[taskKey]float64{}
	for _, t := range f.tasks {
		seedCosts[t.taskKey] = stats.Mean(f.distinctDraws(t, asSeed))
	}
	return effects, seedCosts
}
