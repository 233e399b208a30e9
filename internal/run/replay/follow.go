package replay

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A Harness is what is replayed on recorded runs.
type Harness struct {
	Module *host.Module // nil for the bare agent
	// Memory, if nil, is the one that the same module had in the recorded trial of the task, or else empty.
	Memory *string
}

func (h Harness) digest() string {
	if h.Module == nil {
		return runfolder.Bare
	}
	return h.Module.Digest()
}

func (h Harness) manifest() *abi.Manifest {
	if h.Module == nil {
		return new(abi.Manifest)
	}
	return h.Module.Manifest()
}

// lacksMemory reports whether the harness learns, and there is nothing for it to have learnt in this cell.
func (h Harness) lacksMemory(c *cell) bool {
	return h.Memory == nil && slices.Contains(h.manifest().Hooks, abi.HookLearn) && c.trialOf(h.digest()) == nil
}

func (h Harness) candidateIn(c *cell) (candidate branch.Candidate, err error) {
	candidate.Module = h.Module
	if h.Memory != nil {
		candidate.Memory = *h.Memory
	} else if own := c.trialOf(h.digest()); own != nil {
		candidate.Memory, err = own.memory()
	}
	return candidate, err
}

// followAll returns the harness's path on each trial of the cell, or on its own alone if it has one and is not given another memory.
func (c *cell) followAll(ctx context.Context, h Harness) (paths []*path, err error) {
	candidate, err := h.candidateIn(c)
	if err != nil {
		return nil, err
	}
	trials := c.trials
	if own := c.trialOf(h.digest()); own != nil && h.Memory == nil && own.Status == trial.Graded {
		trials = []*recorded{own}
	}
	byEpisode := map[string]*path{}
	for _, t := range trials {
		if first := byEpisode[t.Episode]; first != nil && t.Episode != "" {
			paths = append(paths, first)
			continue
		}
		p, err := c.follow(ctx, t, candidate)
		if err != nil {
			return nil, err
		}
		paths, byEpisode[t.Episode] = append(paths, p), p
	}
	return paths, nil
}

// choosePaths returns the path that the harness would take in each cell.
//
// Among trials that branched from one another it takes the one that it agrees with longest, as a run does. It must not choose in that
// way between independent draws: it would pick those in which it happens not to act, and so seem quieter and cheaper than it is. It
// takes the draws of the recorded harness that it agrees with longest on average, which one episode's luck hardly changes.
func choosePaths(ctx context.Context, cells []*cell, h Harness) ([]*path, error) {
	all := make([][]*path, len(cells))
	err := inParallel(ctx, len(cells), func(ctx context.Context, i int) (err error) {
		all[i], err = cells[i].followAll(ctx, h)
		return err
	})
	if err != nil {
		return nil, err
	}
	sum, count := map[string]float64{}, map[string]float64{}
	for _, paths := range all {
		for _, p := range paths {
			sum[p.trial.HarnessDigest] += longestInTree(paths, p.trial.tree).progress()
			count[p.trial.HarnessDigest]++
		}
	}
	mean := func(p *path) float64 { return sum[p.trial.HarnessDigest] / count[p.trial.HarnessDigest] }
	chosen := make([]*path, len(cells))
	for i, paths := range all {
		best := slices.MaxFunc(paths, func(p, q *path) int { return cmp.Compare(mean(p), mean(q)) })
		chosen[i] = longestInTree(paths, best.trial.tree)
	}
	return chosen, nil
}

// longestInTree returns the longest path on the trials of one tree, and of equals the first.
func longestInTree(paths []*path, tree string) (longest *path) {
	for _, p := range paths {
		if p.trial.tree == tree && (longest == nil || p.isLonger(longest)) {
			longest = p
		}
	}
	return longest
}

// inParallel calls f with each number below n, on all cores, until one call fails.
func inParallel(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return f(ctx, i)
		})
	}
	return group.Wait()
}
