package run

import (
	"context"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// race plays round by round, and tries each error a second time. A resumed one replays its earlier rounds.
func (r *Run) race(ctx context.Context, done func(*trial.Result)) (_ *runfolder.Course, err error) {
	open := func(c cell) bool { return r.failed[c] != nil && r.failed[c].Try < runfolder.LastTry }
	course := r.folder.FollowRace(func(round []cell) (whole bool) {
		if whole, err = r.play(ctx, slices.Values(round), done); whole {
			whole, err = r.play(ctx, slices.Values(slices.DeleteFunc(slices.Clone(round), func(c cell) bool { return !open(c) })), done)
		}
		return whole && !slices.ContainsFunc(round, open)
	}, r.rewards)
	return course, err
}
