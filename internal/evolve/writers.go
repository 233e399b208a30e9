package evolve

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// writers are the proposals that are being written. One that fails ends the group's context.
type writers struct {
	group    *errgroup.Group
	count    atomic.Int32
	finished chan struct{} // holds a signal if one has finished since the last wait
}

func (w *writers) start(write func() error) {
	w.count.Add(1)
	w.group.Go(func() error {
		if err := write(); err != nil {
			return err
		}
		w.count.Add(-1)
		select {
		case w.finished <- struct{}{}:
		default:
		}
		return nil
	})
}

// wait returns once a proposal has been written since the last call.
func (w *writers) wait(ctx context.Context) error {
	select {
	case <-w.finished:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// startWriting gives a new candidate its number, and has the proposer write it.
func (e *Evolution) startWriting(ctx context.Context, w *writers, c *evolution.Candidate) error {
	err := e.update(func(s *evolution.State) {
		c.Number, c.Status = len(s.Candidates), evolution.Proposing
		c.Rival, c.Changes = *c.Parent, s.ChangesOf(c)
		s.Candidates = append(s.Candidates, c)
	})
	if err == nil {
		w.start(func() error { return e.write(ctx, c) })
	}
	return err
}

func (e *Evolution) write(ctx context.Context, c *evolution.Candidate) error {
	if c.Origin == evolution.Merged {
		e.status.setDoing("the proposer merges %s into %s", evolution.Label(c.Merges), evolution.Label(*c.Parent))
	} else {
		e.status.setDoing("the proposer writes %s from %s", c.Label(), evolution.Label(*c.Parent))
	}
	e.report()
	if err := e.updateHistory(); err != nil {
		return err
	}
	return e.propose(ctx, c)
}
