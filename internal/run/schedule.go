package run

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// fewestTriesFirst yields the trials with those that failed before last, so that a trial that stops the run cannot block the others.
func (r *Run) fewestTriesFirst() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		var again []cell
		for c := range r.plan.cells() {
			if r.earlierTries[c] > 0 {
				again = append(again, c)
			} else if !yield(c) {
				return
			}
		}
		slices.SortStableFunc(again, func(a, b cell) int { return r.earlierTries[a] - r.earlierTries[b] })
		slices.Values(again)(yield)
	}
}

// race runs the trials in rounds, and retries a trial in error once. On a resume it recomputes earlier rounds from stored rewards.
func (r *Run) race(ctx context.Context, done func(*trial.Result)) (*runfolder.Course, error) {
	needsRetry := func(c cell) bool { return r.failed[c] != nil && r.failed[c].Try < runfolder.LastTry }
	var err error
	runRound := func(round []cell) (settled bool) {
		if settled, err = r.runCells(ctx, slices.Values(round), done); !settled {
			return false
		}
		retries := slices.DeleteFunc(slices.Clone(round), func(c cell) bool { return !needsRetry(c) })
		if settled, err = r.runCells(ctx, slices.Values(retries), done); !settled {
			return false
		}
		err = r.settleErrors(ctx, round)
		if err != nil || slices.ContainsFunc(round, needsRetry) {
			return false
		}
		for _, c := range round { // a candidate that was dropped will never ask for these episodes
			r.dropStore(c)
		}
		return true
	}
	course := r.folder.FollowRace(runRound, r.rewards)
	return course, err
}

// takeResult adds a newly recorded trial to the totals, and updates whether its model counts as down.
func (r *Run) takeResult(c cell, t *try) {
	result := t.Result
	if result.Reward == nil {
		r.failed[c] = t
	} else {
		delete(r.failed, c)
		r.rewards[c] = result.CountedReward()
		r.summary.add(c, result)
		if r.peersAreDone(c) {
			r.dropStore(c)
		}
	}
	switch {
	case result.ModelIsDown && !r.awaitsSecondOpinion(c):
		r.modelsDown[result.Model] = cmp.Or(r.modelsDown[result.Model], result.Reason)
	case result.Status != trial.Error && result.Usage.ModelCalls > result.Usage.SharedCalls:
		delete(r.modelsDown, result.Model)
		r.plan.noteAnswer(result.Model)
	}
	r.plan.saveAnswers()
}

// awaitsSecondOpinion reports whether a model that seems down to c's candidate should be tried with another before the run stops.
// That holds for the first harness to fail on a model that has never answered an agent, since it may have spoiled its own requests.
func (r *Run) awaitsSecondOpinion(c cell) bool {
	own := r.plan.candidates[c.Candidate]
	if own.harness.Harness == nil || own.model.HasAnsweredAnAgent() || len(r.plan.harnesses) == 1 {
		return false
	}
	r.firstRefused[own.Model] = cmp.Or(r.firstRefused[own.Model], own.Harness)
	return r.firstRefused[own.Model] == own.Harness
}

func (r *Run) canGoOn(ctx context.Context) bool {
	return ctx.Err() == nil && !r.account.LimitReached() && len(r.modelsDown) == 0
}

// maxRunning returns how many trials may be under way. A cluster gets more than its workers have slots, to keep their queue filled.
func (r *Run) maxRunning() int {
	p := r.plan
	if p.Executor == nil {
		return r.throttle.now
	}
	const most = 50_000
	return min(p.Executor.Slots()*2+p.Jobs, most)
}

// A throttle limits how many trials run at once. The limit halves after a provider's rate limit, and otherwise grows by one per trial.
type throttle struct {
	most, now int
	limited   int64 // how many requests had met a rate limit when a trial last ended
}

func (t *throttle) adjust(limited int64) {
	if limited > t.limited {
		t.now, t.limited = max(t.now/2, 1), limited
	} else {
		t.now = min(t.now+1, t.most)
	}
}

// loadAnswers marks the models that answered an earlier process, so that their failures count as outages and not as a bad set-up.
func (p *Plan) loadAnswers() {
	for _, m := range p.allModels() {
		runfolder.LoadAnswered(p.topFolder(), m)
	}
}

// noteAnswer marks the named model as having answered, on a cluster's coordinator, which learns that only from workers' results.
func (p *Plan) noteAnswer(ref string) {
	for _, m := range p.Models {
		if m.Ref == ref && p.Executor != nil {
			m.Health.NoteAnswer()
		}
	}
}

// saveAnswers stores which models have answered, for [Plan.loadAnswers].
func (p *Plan) saveAnswers() {
	for _, m := range p.allModels() {
		runfolder.SaveAnswered(p.topFolder(), m)
	}
}
