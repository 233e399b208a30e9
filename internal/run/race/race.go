// Package race decides which trials are worth running, when all that matters is which candidate is best.
// docs/reference/statistics.md states the rule and its measured figures.
package race

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// minRound is the fewest slots (one repetition of one task) in a round. It keeps several trials running even with two candidates.
	minRound = 8
	// A later round is 1/growth the size of all earlier rounds together, so rescoring everything after each takes linear time overall.
	growth = 8
)

// A Cell is one trial. Candidate and Task are indices, and Rep counts from 1.
type Cell struct{ Candidate, Task, Rep int }

// A Race schedules trials in rounds of slots. A slot is one repetition of one task, which all remaining candidates play, or none.
// The rounds depend only on the rule, the seed and the rewards, and more repetitions only add to them. It is not safe for concurrent use.
type Race struct {
	rule     Rule
	order    []int // the tasks' indices, in the random order in which they are run
	position []int // each task's index in order
	slots    int   // the number of tasks times the number of repetitions

	places    []int       // for each slot reached so far, its index in a candidate's rewards, or skipped
	played    int         // how many of those slots were scheduled
	remaining []int       // the candidates that have not been dropped, in ascending order
	rewards   [][]float64 // by candidate, in the order scheduled; NaN for a trial with no reward
	all       extent      // of all rewards
	tasks     []taskTally
}

// skipped is the place of a slot that nobody plays.
const skipped = -1

// An extent is the lowest and the highest of some rewards.
type extent struct{ low, high float64 }

var noRewards = extent{math.Inf(1), math.Inf(-1)}

func (e *extent) add(reward float64) { e.low, e.high = min(e.low, reward), max(e.high, reward) }

// A taskTally sums up one task's trials, those of dropped candidates too.
type taskTally struct {
	extent
	unknown int // how many scheduled trials have no reward
}

// isUniform reports whether every trial of the task has one and the same reward, so that it has told nothing about the order.
func (t taskTally) isUniform() bool { return t.unknown == 0 && t.low == t.high }

// New starts a race.
func New(rule Rule, candidates, tasks, reps int, seed uint64) *Race {
	r := &Race{
		rule: rule, order: rand.New(rand.NewPCG(seed, 0)).Perm(tasks), position: make([]int, tasks), slots: tasks * reps,
		rewards: make([][]float64, candidates), all: noRewards, tasks: make([]taskTally, tasks),
	}
	for i, task := range r.order {
		r.position[task], r.tasks[task].extent = i, noRewards
	}
	for c := range candidates {
		r.remaining = append(r.remaining, c)
	}
	return r
}

// Next ends the current round and returns the trials of the next. It returns nil once the plan is used up, or the choice is made.
// A race that began with one candidate plays the whole plan.
func (r *Race) Next() (round []Cell) {
	hasRivals := len(r.rewards) > 1
	if hasRivals && r.played > 0 && len(r.places) < r.slots {
		if decided := r.dropStragglers(); decided {
			return nil
		}
	}
	end := r.played + max(minRound, r.played/growth)
	for slot := len(r.places); slot < r.slots && r.played < end; slot++ {
		task, rep := r.order[slot%len(r.order)], slot/len(r.order)+1
		// A uniform task still gets every other repetition, since its few trials so far may have agreed by chance.
		if r.rule != TwoErrors && hasRivals && rep%2 == 0 && r.tasks[task].isUniform() {
			r.places = append(r.places, skipped)
			continue
		}
		for i := range r.remaining {
			c := r.remaining[(i+r.played)%len(r.remaining)] // the candidates take turns to go first
			round = append(round, Cell{c, task, rep})
			r.rewards[c] = append(r.rewards[c], math.NaN())
		}
		r.places = append(r.places, r.played)
		r.played++
	}
	for _, c := range round { // only now, so that a task which comes up twice in a round is judged by the rounds before
		r.tasks[c.Task].unknown++
	}
	return round
}

func (r *Race) slot(task, rep int) int { return (rep-1)*len(r.order) + r.position[task] }

// Record sets the reward, which must be finite, of a trial in the current round. Record a trial once, and not if it ended in error.
func (r *Race) Record(c Cell, reward float64) {
	r.rewards[c.Candidate][r.places[r.slot(c.Task, c.Rep)]] = reward
	r.all.add(reward)
	r.tasks[c.Task].add(reward)
	r.tasks[c.Task].unknown--
}

// Skips reports whether the race has passed over a repetition of a task, which then no candidate plays.
func (r *Race) Skips(task, rep int) bool {
	slot := r.slot(task, rep)
	return slot < len(r.places) && r.places[slot] == skipped
}

// Skipped counts the repetitions of tasks that the race has passed over.
func (r *Race) Skipped() int { return len(r.places) - r.played }

// Dropped reports whether a candidate has been dropped and, if so, how many trials it had been given.
func (r *Race) Dropped(candidate int) (afterTrials int, ok bool) {
	if _, remains := slices.BinarySearch(r.remaining, candidate); remains {
		return 0, false
	}
	return len(r.rewards[candidate]), true
}

// Play simulates a whole race on known results, and returns how many trials it used. reward returns false for a trial in error.
func (r *Race) Play(reward func(Cell) (float64, bool)) (trials int) {
	for round := r.Next(); len(round) > 0; round = r.Next() {
		trials += len(round)
		for _, c := range round {
			if value, ok := reward(c); ok {
				r.Record(c, value)
			}
		}
	}
	return trials
}

// Leaders returns the remaining candidates that have the highest total so far. More than one is a tie.
func (r *Race) Leaders() (leaders []int) {
	score, best := r.scorer(), math.Inf(-1)
	for _, c := range r.remaining {
		total := 0.0
		for _, reward := range r.rewards[c] {
			total += score(reward)
		}
		if total > best {
			best, leaders = total, []int{c}
		} else if total == best {
			leaders = append(leaders, c)
		}
	}
	return leaders
}

// Winner returns the first of the leaders with the fewest errors, or -1 if there are no candidates.
func (r *Race) Winner() int {
	winner, fewest := -1, math.MaxInt
	for _, c := range r.Leaders() {
		errors := 0
		for _, reward := range r.rewards[c] {
			if math.IsNaN(reward) {
				errors++
			}
		}
		if errors < fewest {
			winner, fewest = c, errors
		}
	}
	return winner
}

// scorer returns a function that scales rewards exactly into -1 to 1, so that no sum overflows. An error scores 0, as a
// harness's fault does, or the lowest reward seen if that is lower. So it helps no candidate.
func (r *Race) scorer() func(reward float64) float64 {
	if r.all.low > r.all.high { // no reward has been recorded
		return func(float64) float64 { return 0 }
	}
	floor := min(r.all.low, 0)
	_, exp := math.Frexp(max(-r.all.low, r.all.high))
	return func(reward float64) float64 {
		if math.IsNaN(reward) {
			reward = floor
		}
		return math.Ldexp(reward, -exp)
	}
}
