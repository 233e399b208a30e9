package run

import (
	"context"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// lastTry is the try from which an error counts as the lowest reward. Until then a race waits for a real one, so that
// our own failure drops nobody; a candidate that always causes errors cannot hold it up for ever.
const lastTry = 4

// A Course is how far a race has got. It names candidates by their labels.
type Course struct {
	Over bool
	// Leaders is empty until it is over. Several are a tie.
	Leaders []string
	Dropped map[string]bool
}

// follow takes a race through the rounds that settle returns true for.
func (r *Record) follow(settle func(round []cell) bool, rewards map[cell]float64) *Course {
	field, c := race.New(len(r.Candidates), len(r.Tasks), r.Reps, r.Seed), &Course{Dropped: map[string]bool{}}
	round := field.Next()
	for ; len(round) > 0 && settle(round); round = field.Next() {
		for _, at := range round {
			if reward, ok := rewards[at]; ok {
				field.Record(at, reward)
			}
		}
	}
	for i, candidate := range r.Candidates {
		_, c.Dropped[candidate.Label] = field.Dropped(i)
	}
	if c.Over = len(round) == 0; c.Over && len(rewards) > 0 {
		for _, i := range field.Leaders() {
			c.Leaders = append(c.Leaders, r.Candidates[i].Label)
		}
	}
	return c
}

// Course replays a raced run from its results.
func (s *Stored) Course() (*Course, error) { return s.course(&s.Record) }

// course replays plan, which may have more repetitions than the run had.
func (s *Stored) course(plan *Record) (_ *Course, err error) {
	rewards := map[cell]float64{}
	c := plan.follow(func(round []cell) bool {
		for _, c := range round {
			var r *trial.Result
			if r, err = s.result(plan.Candidates[c.Candidate].Label, plan.Tasks[c.Task].Name, c.Rep); r == nil || r.Reward == nil && r.Try < lastTry {
				return false
			} else if r.Reward != nil {
				rewards[c] = *r.Reward
			}
		}
		return true
	}, rewards)
	return c, err
}

// race plays round by round, and tries each error a second time. A resumed one replays its earlier rounds.
func (r *Run) race(ctx context.Context, done func(*trial.Result)) (_ *Course, err error) {
	open := func(c cell) bool { return r.failed[c] != nil && r.failed[c].Try < lastTry }
	course := r.folder.follow(func(round []cell) (whole bool) {
		if whole, err = r.play(ctx, slices.Values(round), done); whole {
			whole, err = r.play(ctx, slices.Values(slices.DeleteFunc(slices.Clone(round), func(c cell) bool { return !open(c) })), done)
		}
		return whole && !slices.ContainsFunc(round, open)
	}, r.rewards)
	return course, err
}
