package landscape

import (
	"cmp"
	"math"
	"slices"
)

// costSpread is the standard deviation of the logarithm of cost, among the episodes of one task.
const costSpread = 0.4

// A Trial is one candidate's episode on one task.
type Trial struct {
	Reward  float64 // 0 or 1.
	Cost    float64 // What the whole episode costs, shared or not.
	Paid    float64 // The share of Cost that no earlier trial had paid for.
	Episode uint64  // Candidates get the same number exactly when they share the whole episode.
	Acted   []int   // The changes that acted, in the order in which they did.
}

// Episode plays a candidate alone. A slot stands for a run's seed and a repetition. In one slot, candidates have the same luck
// until a change acts that only one of them has, and independent luck from there on.
func (l *Landscape) Episode(changes []int, task int, slot uint64) Trial {
	inOrder := slices.Clone(changes)
	slices.SortFunc(inOrder, func(a, b int) int {
		return cmp.Or(cmp.Compare(l.Changes[a].From, l.Changes[b].From), cmp.Compare(a, b))
	})
	trial := Trial{Paid: 1, Episode: hash(hash(l.Seed, uint64(task)), slot)}
	var walk path
	acts := make([]float64, len(l.Changes))
	for _, c := range slices.Compact(inOrder) {
		branch := hash(trial.Episode, uint64(c))
		if uniform(hash(branch, 0xac75)) >= l.Changes[c].Acts {
			continue
		}
		walk.advance(trial.Episode, l.Changes[c].From)
		trial.Episode, acts[c] = branch, 1
		trial.Acted = append(trial.Acted, c)
	}
	walk.advance(trial.Episode, 1)
	rate, cost := l.expect(task, acts)
	if math.Erfc(-walk.reward/math.Sqrt2)/2 < rate {
		trial.Reward = 1
	}
	trial.Cost = cost * math.Exp(costSpread*walk.cost-costSpread*costSpread/2)
	return trial
}

// An episode passes in this many steps, and a change first acts at the start of one.
const steps = 10

// A path is an episode's luck so far: two random walks, which end as standard normal values. A branch that parts late therefore
// mostly ends as its trunk did.
type path struct {
	step         int
	reward, cost float64
}

// advance walks on a branch until the given share of the episode has passed.
func (p *path) advance(branch uint64, until float64) {
	for ; p.step < int(math.Round(until*steps)); p.step++ {
		draw := hash(^branch, uint64(p.step))
		radius := math.Sqrt(-2 * math.Log(1-uniform(draw)) / steps)
		sin, cos := math.Sincos(2 * math.Pi * uniform(hash(draw, 0)))
		p.reward += radius * sin
		p.cost += radius * cos
	}
}

// A Player plays the trials of one search. It shares episodes as --share-replies does, and counts what is paid.
type Player struct {
	*Landscape
	Spent    float64 // In units of the seed's mean trial.
	Episodes int     // The trials that paid for anything.

	recorded map[cell][][]int // The changes that acted in each recorded episode.
}

type cell struct {
	task int
	slot uint64
}

// NewPlayer returns a player that has recorded nothing.
func (l *Landscape) NewPlayer() *Player {
	return &Player{Landscape: l, recorded: map[cell][][]int{}}
}

// Play follows the recorded episode that stays with the candidate longest, and pays for the rest.
func (p *Player) Play(changes []int, task int, slot uint64) Trial {
	trial, at := p.Episode(changes, task, slot), cell{task, slot}
	for _, recorded := range p.recorded[at] {
		trial.Paid = min(trial.Paid, 1-p.parting(trial.Acted, recorded))
	}
	if trial.Paid > 0 {
		p.recorded[at] = append(p.recorded[at], trial.Acted)
		p.Spent += trial.Paid * trial.Cost
		p.Episodes++
	}
	return trial
}

// parting returns the share of two episodes of one slot that is the same.
func (l *Landscape) parting(a, b []int) float64 {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	same := 1.0
	for _, rest := range [][]int{a, b} {
		if len(rest) > 0 {
			same = min(same, l.Changes[rest[0]].From)
		}
	}
	return same
}

// hash mixes two numbers with the finalizer of SplitMix64.
func hash(a, b uint64) uint64 {
	x := a*0x9e3779b97f4a7c15 + (b+1)*0xd1342543de82ef95
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func uniform(x uint64) float64 { return float64(x>>11) / (1 << 53) }
