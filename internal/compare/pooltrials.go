package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A pooledTrial is one of a candidate's trials of a task.
type pooledTrial struct {
	slot
	result *trial.Result // Nil if the trial is not done.
	dir    string
	number int // Its repetition in the pool, from 1. Candidates' trials of one slot have one number.
}

// A slot is a run's seed and a repetition, and which of a candidate's draws of those two this is, from 0.
type slot struct {
	draw int
	seed uint64
	rep  int
}

// addPart adds a candidate's trials in one run. taskNames are the pool's names for the run's tasks.
func (c *pooledCandidate) addPart(p part, taskNames []string) error {
	c.parts = append(c.parts, p)
	for i, task := range p.run.Tasks {
		for rep := 1; rep <= p.run.Reps; rep++ {
			r, err := p.run.Result(p.planned.Label, task.Name, rep)
			if err != nil {
				return err
			}
			t := &pooledTrial{slot: slot{seed: p.run.Seed, rep: rep}, result: r, dir: p.run.TrialDir(p.planned.Label, task.Name, rep)}
			c.byTask[taskNames[i]] = withTrial(c.byTask[taskNames[i]], t)
		}
	}
	return nil
}

// withTrial adds t to a candidate's earlier trials of the task, unless it repeats one of them or is another try of one.
func withTrial(trials []*pooledTrial, t *pooledTrial) []*pooledTrial {
	for _, earlier := range trials {
		if earlier.seed != t.seed || earlier.rep != t.rep {
			continue
		}
		switch {
		case t.result == nil:
			return trials
		case earlier.result == nil:
			earlier.result, earlier.dir = t.result, t.dir
			return trials
		case earlier.result.Reward == nil:
			t.result.Paid.Add(earlier.result.Paid)
			t.result.Discarded = new(t.result.DiscardedTries() + triesLost(earlier.result))
			earlier.result, earlier.dir = t.result, t.dir
			return trials
		case isOneEpisode(earlier.result, t.result):
			earlier.result.Paid.Add(t.result.Paid)
			return trials
		}
		t.draw++
	}
	return append(trials, t)
}

// triesLost counts the tries that are thrown away when a call that left a trial in error is made again.
func triesLost(failed *trial.Result) int {
	if failed.SeemsExcused() {
		return failed.DiscardedTries()
	}
	return failed.DiscardedTries() + 1
}

// isOneEpisode takes two results of one candidate and slot. Release 1.0.0 named no episodes, but it shows which replies were shared.
func isOneEpisode(a, b *trial.Result) bool {
	if a.Episode != "" || b.Episode != "" {
		return a.Episode == b.Episode
	}
	wasReplayed := func(r *trial.Result) bool { return r.Usage.ModelCalls > 0 && r.Usage.SharedCalls == r.Usage.ModelCalls }
	return wasReplayed(a) || wasReplayed(b)
}

// numberTrials gives each slot of a task a repetition's number. It drops the trials that a search left unplayed on purpose.
func (p *Pool) numberTrials() {
	p.Reps = 1
	for _, task := range p.Tasks {
		numbers := map[slot]int{}
		for _, c := range p.candidates {
			for _, t := range c.byTask[task.Name] {
				numbers[t.slot] = 0
			}
		}
		for i, s := range slices.SortedFunc(maps.Keys(numbers), func(a, b slot) int {
			return cmp.Or(a.draw-b.draw, cmp.Compare(a.seed, b.seed), a.rep-b.rep)
		}) {
			numbers[s] = i + 1
		}
		for _, c := range p.candidates {
			trials := slices.DeleteFunc(c.byTask[task.Name], func(t *pooledTrial) bool { return p.searched && t.result == nil })
			for _, t := range trials {
				t.number = numbers[t.slot]
				p.Reps = max(p.Reps, t.number)
			}
			slices.SortFunc(trials, func(a, b *pooledTrial) int { return a.number - b.number })
			c.byTask[task.Name] = trials
		}
	}
}
