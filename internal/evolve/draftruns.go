package evolve

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file keeps count of the runs in which a proposer tries its drafts.

// A draftRun is a run of one draft on the first repetition of some training tasks. The runs of a proposal are numbered from 1.
type draftRun struct {
	number int
	digest string
	tasks  []string
	// trials is what the run counts as: its tasks, and any training episodes that the draft's learn hook is shown.
	trials int
}

func (p *proposerHooks) runName(number int) string {
	return fmt.Sprint(p.candidate.Label(), "-draft-", number)
}

// storedRuns returns the proposal's runs so far, those from before a kill too.
func (p *proposerHooks) storedRuns() (runs []draftRun, err error) {
	counted := p.e.snapshot().Trials
	for number := 1; runfolder.HoldsRun(p.e.path(runsDir, p.runName(number))); number++ {
		stored, err := runfolder.Open(p.e.path(runsDir, p.runName(number)))
		if err != nil {
			return nil, err
		}
		r := draftRun{number: number, digest: stored.Harnesses[0].Digest, trials: counted[p.runName(number)]}
		for _, t := range stored.Tasks {
			r.tasks = append(r.tasks, t.Name)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// trialsLeft returns what is left of --proposer-max-trials after the latest run that this episode has come to. Leaving out the later
// ones lets a proposer that is resumed after a kill get the answers that it got before.
func (p *proposerHooks) trialsLeft(runs []draftRun) int {
	latest := slices.Max(append(slices.Collect(maps.Keys(p.outcomes)), 0))
	return max(p.e.Proposer.MaxTrials-trialsOf(runs[:min(latest, len(runs))]), 0)
}

func trialsOf(runs []draftRun) (trials int) {
	for _, r := range runs {
		trials += r.trials
	}
	return trials
}

// nextRun returns a new run of those tasks that no stored run has for this draft. It may have none.
func (p *proposerHooks) nextRun(h *build.Harness, tasks []string, runs []draftRun) draftRun {
	next := draftRun{number: len(runs) + 1, digest: h.Digest(), tasks: slices.Clone(tasks)}
	mustLearn := p.e.Learn.Episodes && slices.Contains(h.Manifest().Hooks, abi.HookLearn)
	for _, r := range runs {
		if r.digest == next.digest {
			next.tasks = slices.DeleteFunc(next.tasks, func(name string) bool { return slices.Contains(r.tasks, name) })
			mustLearn = false
		}
	}
	next.trials = len(next.tasks)
	if mustLearn {
		next.trials += p.e.taskCounts[task.Train]
	}
	return next
}

// reserve counts a new run's trials against the proposal's limit and the evolution's, or else says why the run may not start.
func (p *proposerHooks) reserve(next draftRun, earlier []draftRun) (refusal string, err error) {
	left := p.trialsLeft(earlier)
	if next.trials <= left { // A resumed proposer that goes another way has also spent the trials that it has not come to again.
		left = max(p.e.Proposer.MaxTrials-trialsOf(earlier), 0)
	}
	if next.trials > left {
		refusal = fmt.Sprintf("Nothing was run: that takes %d trials, and you have %d left.", next.trials, left)
		if learning := next.trials - len(next.tasks); learning > 0 {
			refusal += fmt.Sprintf(" The draft's learn hook alone needs %d, one for each training task.", learning)
		}
		return refusal, nil
	}
	// Ask first for the finished candidate's own training trials too, since it would be wasted if its drafts had used them up.
	name := p.runName(next.number)
	err = p.e.reserveTrials(task.Train, name, next.trials+p.e.taskCounts[task.Train])
	if errors.As(err, new(spentBudget)) {
		return "Nothing was run: the evolution has too few trials left. Go on with " + checkTool + ".", nil
	} else if err != nil {
		return "", err
	}
	return "", p.e.reserveTrials(task.Train, name, next.trials)
}
