package trial

import (
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// This file keeps a branch that strays a fair draw. A candidate keeps every episode in which it does not act, and branches from the
// others. If a branch that strays were simply a new draw, in which the candidate may well not act, then one that acts in 30% of episodes
// would be seen to act in 9%. So the new draw must be one in which it acts too. The same holds for one that parts at a provider's
// rejection, an invalid decision or the time limit, which it would otherwise escape. On average the draws cost one episode for each trial.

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
		if err != nil || from == nil || !hasStrayed(o) || redraws == maxRedraws {
			return o, worker, redraws, err
		}
		keep, err := t.canStandIn(ctx, from, dir, o)
		if keep || err != nil {
			return o, worker, redraws, err
		}
		if err := errors.Join(clearEpisode(dir), files.RemoveAll(t.logDir(oracleDir))); err != nil { // its tests may have run
			return o, worker, redraws, err
		}
		if key != "" {
			order.Key = fmt.Sprint(key, " redraw ", redraws+1)
		}
	}
}

// canStandIn reports whether the strayed episode in dir, with the outcome o, is of the same kind as the one that it left.
func (t *Trial) canStandIn(ctx context.Context, from *source, dir string, o episode.Outcome) (bool, error) {
	parting := from.course.Parting
	if parting == nil || parting.IsAccident() { // without a parting, only the source's grading or its storing failed
		return true, nil
	}
	if parting.Cause == branch.Clock && o.EndedBy == episode.ByTime {
		return true, nil
	}
	var course *branch.Course // that of the source's harness on the new episode
	err := t.Sharing.WithModule(ctx, from.HarnessDigest, func(m *host.Module) (err error) {
		course, err = branch.Match(ctx, dir, branch.Candidate{Module: m, Memory: string(from.Memory)})
		return err
	})
	if err != nil {
		return false, fmt.Errorf("comparing the episode with that of %s: %w", from.Harness, err)
	}
	return course.Parting != nil && !hasLaterCheckpoint(from, dir, course.Reached, o.Followed), nil
}

// hasLaterCheckpoint reports whether the episode in dir, which parts at a position, has a checkpoint that would have spared the commands
// that ran again. Episodes with one do not stray in this way, so to keep it would make them too common. followed may be nil.
func hasLaterCheckpoint(from *source, dir string, at branch.Position, followed *branch.Report) bool {
	planned, sourceErr := branch.LatestMark(from.episodeDir(), from.course.Reached)
	own, ownErr := branch.LatestMark(dir, at)
	if sourceErr != nil || ownErr != nil || followed == nil || followed.Start != planned.Position || from.course.Parting.Attempt != 0 {
		return false // it was not for want of a later checkpoint that the commands ran again
	}
	return !planned.Covers(own.Position) // own is earlier if this machine could take no checkpoint
}
