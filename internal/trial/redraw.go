package trial

import (
	"context"
	"fmt"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// This file keeps a branch that strays a fair draw. A candidate keeps every episode in which it does not act, and branches from the
// others. If a branch that strays were simply a new draw, in which the candidate may well not act, then one that acts in 30% of episodes
// would be seen to act in 9%. So the new draw must be one in which it acts too. On average the draws cost one episode for each trial.

// maxRedraws bounds what one trial can cost. At worst, it leaves a candidate acting in 2 episodes in 100 fewer than it should.
const maxRedraws = 20

func hasStrayed(o episode.Outcome) bool { return o.Followed == nil || o.Followed.Strayed }

// playFairly plays the episode, which branches unless from is nil, until it has one to keep. The outcome's Paid covers them all.
func (t *Trial) playFairly(ctx context.Context, config episode.Config, from *source, dir, oracleDir string, order Order) (
	o episode.Outcome, worker Machine, redraws int, err error,
) {
	limits, key := config.Limits, order.Key
	var paid budget.Usage
	for ; ; redraws++ {
		config.Limits = limits.After(paid)
		o, worker, err = t.playOnce(ctx, config, dir, oracleDir, order)
		o.Paid.Add(paid)
		paid = o.Paid
		if err != nil || from == nil || !hasStrayed(o) || !from.course.Parting.IsOwnDoing() || redraws == maxRedraws {
			return o, worker, redraws, err
		}
		keep, err := t.partsAgain(ctx, from, dir, o.Followed)
		if keep || err != nil {
			return o, worker, redraws, err
		}
		if err := clearEpisode(dir); err != nil {
			return o, worker, redraws, err
		}
		if key != "" {
			order.Key = fmt.Sprint(key, " redraw ", redraws+1)
		}
	}
}

// partsAgain reports whether the strayed episode in dir is of the kind that it stands in for: one in which this harness and the
// source's part, with no checkpoint that would have spared the commands that ran again. followed may be nil.
func (t *Trial) partsAgain(ctx context.Context, from *source, dir string, followed *branch.Report) (bool, error) {
	var course *branch.Course
	err := t.Sharing.WithModule(ctx, from.HarnessDigest, func(m *host.Module) (err error) {
		course, err = branch.Match(ctx, dir, branch.Candidate{Module: m, Memory: string(from.Memory)})
		return err
	})
	if err != nil {
		return false, fmt.Errorf("comparing the episode with that of %s: %w", from.Harness, err)
	}
	if course.Parting == nil {
		return false, nil
	}
	planned, sourceErr := branch.LatestMark(from.episodeDir(), from.course.Reached)
	own, ownErr := branch.LatestMark(dir, course.Reached)
	if sourceErr != nil || ownErr != nil || followed == nil || followed.Start != planned.Position || from.course.Parting.Attempt != 0 {
		return true, nil // it was not for want of a later checkpoint that the commands ran again
	}
	return own.Position == planned.Position, nil
}
