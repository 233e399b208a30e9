package replay

import (
	"context"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Share is what one harness would use in one recorded episode, in a new run beside others.
type Share struct {
	// Harness is its index among them.
	Harness            int
	Task, Agent, Model string
	// Unshared is what its episode uses, and Paid the part of that which it shares with no harness before it.
	Unshared, Paid budget.Usage
}

// maxSharePairs bounds the work of [Shares], which plays every pair of harnesses on each episode that it looks at.
const maxSharePairs = 5000

// Shares forecasts how much the harnesses of a new run would share, in the order in which they run, from the episodes recorded in dir.
// The new run has none of those episodes, so its first harness pays in full. Of a large run it looks at an even sample.
func Shares(ctx context.Context, dir string, harnesses []Harness) ([]Share, error) {
	history, err := readHistory(dir)
	if err != nil {
		return nil, err
	}
	cells := sample(history.cells, max(2*maxSharePairs/(len(harnesses)*(len(harnesses)+1)), 10))
	var shares []Share
	for i, h := range harnesses {
		paths, err := choosePaths(ctx, cells, h)
		if err != nil {
			return nil, err
		}
		ofHarness := make([]Share, len(cells))
		err = inParallel(ctx, len(cells), func(ctx context.Context, n int) (err error) {
			p := paths[n]
			s := Share{Harness: i, Task: p.trial.Task, Agent: p.trial.Agent, Model: p.trial.Model, Unshared: p.shared}
			s.Unshared.Add(p.rest)
			var shared budget.Usage
			if !h.lacksMemory(cells[n]) { // what it has yet to learn may change its first prompt
				shared, err = cells[n].sharedWith(ctx, p, harnesses[:i])
			}
			s.Paid = usageAfter(s.Unshared, shared)
			ofHarness[n] = s
			return err
		})
		if err != nil {
			return nil, err
		}
		shares = append(shares, ofHarness...)
	}
	return shares, nil
}

// sharedWith returns the usage of the longest beginning that a path has in common with that of another harness on the same trial.
func (c *cell) sharedWith(ctx context.Context, p *path, others []Harness) (shared budget.Usage, err error) {
	for _, other := range others {
		if other.lacksMemory(c) {
			continue
		}
		candidate, err := other.candidateIn(c)
		if err != nil {
			return shared, err
		}
		q, err := c.follow(ctx, p.trial, candidate)
		if err != nil {
			return shared, err
		}
		if !p.isLonger(q) {
			return p.shared, nil
		}
		if q.shared.Tokens() > shared.Tokens() {
			shared = q.shared
		}
	}
	return shared, nil
}

// sample returns at most n cells, evenly spaced.
func sample(cells []*cell, n int) []*cell {
	if len(cells) <= n {
		return cells
	}
	chosen := make([]*cell, n)
	for i := range chosen {
		chosen[i] = cells[i*len(cells)/n]
	}
	return chosen
}
