package landscape

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/task"
)

// Proposals is the number of changes in every landscape.
const Proposals = 20

// A Kind is a recipe for landscapes. The changes that it does not count are placebos.
type Kind struct {
	Name                          string
	Gains, Pairs, Harms, Overfits int
	Hooks                         float64 // The share of changes that act late or seldom. The others edit the first prompt.
	Narrow                        float64 // The share of effects that fall on a few tasks. The others fall on all.
	Regions                       int     // If not 0, the changes edit only this many regions, so some conflict.
	Costly                        bool    // Changes alter the cost of an episode.
}

// Kinds are the landscapes in which there is something to gain.
var Kinds = []Kind{
	{Name: "prompts", Gains: 5, Pairs: 1, Harms: 4, Overfits: 2},
	{Name: "hooks", Gains: 5, Pairs: 1, Harms: 4, Overfits: 2, Hooks: 1},
	{Name: "narrow", Gains: 5, Pairs: 1, Harms: 4, Overfits: 2, Hooks: 0.5, Narrow: 1},
	{Name: "pairs", Gains: 2, Pairs: 3, Harms: 4, Overfits: 2, Hooks: 0.5, Narrow: 0.3},
	{Name: "overfit", Gains: 4, Harms: 3, Overfits: 8, Hooks: 0.5, Narrow: 0.3},
	{Name: "rare", Gains: 2, Harms: 8, Overfits: 2, Hooks: 0.5, Narrow: 0.3},
	{Name: "conflicts", Gains: 5, Pairs: 1, Harms: 4, Overfits: 2, Hooks: 0.5, Narrow: 0.3, Regions: 10},
	{Name: "costs", Gains: 5, Pairs: 1, Harms: 4, Overfits: 2, Hooks: 0.5, Narrow: 0.3, Costly: true},
}

// Equal is the kind in which every candidate is as good as the seed.
var Equal = Kind{Name: "equal", Hooks: 0.5}

// hooks says how often, and from when, five common hooks would have acted in 500 recorded episodes of SWE-bench Verified.
var hooks = []struct{ acts, from float64 }{
	{1, 0.9},    // A check at the stop.
	{0.34, 0.5}, // A guard on destructive commands.
	{0.22, 0.1}, // A hint at a command's third failure.
	{0.61, 0.4}, // A hint at turn 30.
	{0.63, 0.1}, // Clipping long output.
}

// New draws a landscape whose tasks have the given pass rates under the seed harness. They are split 2:1:1. Alone, a gain or a
// pair adds 2 to 10 points over all tasks, unless it acts too seldom for that, and a harm takes as much away.
func New(kind Kind, rates []float64, seed uint64) *Landscape {
	seed = hash(seed, uint64(crc32.ChecksumIEEE([]byte(kind.Name))))
	d := drawing{&Landscape{Kind: kind, Seed: seed}, rand.New(rand.NewPCG(seed, 0))}
	d.drawTasks(rates)
	d.drawChanges()
	return d.Landscape
}

type drawing struct {
	*Landscape
	*rand.Rand
}

func (d drawing) between(low, high float64) float64 { return low + (high-low)*d.Float64() }

func (d drawing) drawTasks(rates []float64) {
	splits := []task.Split{task.Train, task.Validation, task.Train, task.Test}
	var total float64
	for i, place := range d.Perm(len(rates)) {
		// A task that is hardly ever solved stays hard under any harness.
		t := Task{Split: splits[place%len(splits)], Rate: rates[i], Cost: math.Exp(0.6 * d.NormFloat64()), ceiling: min(1, 0.3+3*rates[i])}
		d.Tasks = append(d.Tasks, t)
		total += t.Cost
	}
	for i := range d.Tasks {
		d.Tasks[i].Cost *= float64(len(rates)) / total
	}
}

func (d drawing) drawChanges() {
	for i := range Proposals {
		c := Change{Role: Placebo, Region: i, Acts: 1, Cost: 1, mends: make([]float64, len(d.Tasks)), spoils: make([]float64, len(d.Tasks))}
		if d.Float64() < d.Kind.Hooks {
			hook := hooks[d.IntN(len(hooks))]
			c.Acts, c.From = hook.acts, hook.from
		}
		if d.Kind.Regions > 0 {
			c.Region = d.IntN(d.Kind.Regions)
		}
		if d.Kind.Costly {
			c.Cost = math.Exp(d.between(-0.25, 0.35))
		}
		d.Changes = append(d.Changes, c)
	}
	free := d.Perm(Proposals)
	take := func(role Role) (int, *Change) {
		i := free[0]
		free = free[1:]
		d.Changes[i].Role = role
		return i, &d.Changes[i]
	}
	all := d.In(task.Train, task.Validation, task.Test)
	narrow := func() bool { return d.Float64() < d.Kind.Narrow }
	for range d.Kind.Gains {
		i, c := take(Gain)
		d.spread(c.mends, all, []int{i}, d.between(0.02, 0.10), narrow())
	}
	for range d.Kind.Pairs {
		i, first := take(Half)
		j, second := take(Half)
		first.Partner, second.Partner = j, i
		// The halves are made for each other, so one of them is there whenever the other acts.
		first.Acts = 1
		d.spread(d.Changes[max(i, j)].mends, all, []int{i, j}, d.between(0.02, 0.10), narrow())
	}
	for range d.Kind.Harms {
		i, c := take(Harm)
		d.spread(c.spoils, all, []int{i}, d.between(0.02, 0.10), narrow())
	}
	for n := range d.Kind.Overfits {
		i, c := take(Overfit)
		d.spread(c.mends, d.In(task.Train), []int{i}, d.between(0.04, 0.12), true)
		if n%2 == 1 {
			d.spread(c.spoils, d.In(task.Validation, task.Test), []int{i}, d.between(0.01, 0.04), false)
		}
	}
}

// spread fills in an effect, so that the changes move the mean reward of the tasks by size. A narrow effect is strong on as few
// tasks as that takes. Any other differs from task to task, between nothing and twice its mean.
func (d drawing) spread(effect []float64, tasks, changes []int, size float64, narrow bool) {
	tasks = slices.Clone(tasks)
	d.Shuffle(len(tasks), func(i, j int) { tasks[i], tasks[j] = tasks[j], tasks[i] })
	// An effect is linear in its strength, so one look at full strength tells how far it can move each task.
	reach, weights := make([]float64, len(tasks)), make([]float64, len(tasks))
	var total float64
	for i, t := range tasks {
		effect[t] = 1
		rate, _ := d.TruthOn([]int{t}, changes)
		reach[i], weights[i] = math.Abs(rate-d.Tasks[t].Rate)/float64(len(tasks)), d.Float64()
		total += reach[i] * weights[i]
	}
	left := size
	for i, t := range tasks {
		switch {
		case !narrow:
			effect[t] = min(1, weights[i]*size/total)
		case left > 0 && reach[i] > 0:
			effect[t] = min(0.6+0.4*weights[i], left/reach[i])
			left -= effect[t] * reach[i]
		default:
			effect[t] = 0
		}
	}
}
