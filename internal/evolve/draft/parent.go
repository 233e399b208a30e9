package draft

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
)

// A Parent is the candidate that a draft is compared with. The search may have played it on only a few training tasks. On the others,
// an ancestor's episode counts as the parent's if the parent would have done just the same in it.
type Parent struct {
	*eval.Result
	Module *host.Module
	// Ancestors has the training trials of its ancestors, the nearest first.
	Ancestors []eval.Trial
	// Tasks are the names of all the training tasks.
	Tasks []string
}

// recorded returns the trials that may be replayed, one for each task and repetition: the parent's own, and its nearest ancestor's on
// each task that it has not played. Repeats come last, so that a limit leaves them out first.
func (p Parent) recorded() []eval.Trial {
	trials := slices.Clone(p.Trials)
	if !slices.Contains(p.Module.Manifest().Hooks, abi.HookLearn) { // An ancestor's episode has another memory.
		for _, t := range p.Ancestors {
			isTaken := slices.ContainsFunc(trials, func(other eval.Trial) bool { return other.Task == t.Task && other.Rep == t.Rep })
			if !p.hasPlayed(t.Task) && !isTaken {
				trials = append(trials, t)
			}
		}
	}
	trials = slices.DeleteFunc(trials, func(t eval.Trial) bool { return t.Trace == "" })
	slices.SortStableFunc(trials, func(s, t eval.Trial) int { return cmp.Compare(s.Rep, t.Rep) })
	return trials
}

func (p Parent) hasPlayed(task string) bool {
	return slices.ContainsFunc(p.Trials, func(t eval.Trial) bool { return t.Task == task })
}

// review replays m on a recorded trial. It returns nil if the trial is an ancestor's, and the parent's would have gone another way.
func (p Parent) review(ctx context.Context, t eval.Trial, m *host.Module) (*replay.Review, error) {
	dir := filepath.Dir(t.Trace)
	if !p.hasPlayed(t.Task) {
		own, err := replay.ReviewTrial(ctx, dir, p.Module)
		if err != nil || own.First != nil || own.Fault != nil {
			return nil, err
		}
	}
	return replay.ReviewTrial(ctx, dir, m)
}
