package runfolder

import (
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// LastTry is the try from which an error counts as the lowest reward. Until then a race waits for a real one, so that
// our own failure drops nobody; a candidate that always causes errors cannot hold it up for ever.
const LastTry = 4

// A Course is how far a race has got. It names candidates by their labels.
type Course struct {
	Over bool
	// Leaders is empty until it is over. Several are a tie.
	Leaders []string
	Dropped map[string]bool
}

// FollowRace takes a race through the rounds that settle returns true for.
func (r *Record) FollowRace(settle func(round []race.Cell) bool, rewards map[race.Cell]float64) *Course {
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
func (s *Folder) Course() (*Course, error) { return s.CourseOf(&s.Record) }

// CourseOf replays plan, which may have more repetitions than the run had.
func (s *Folder) CourseOf(plan *Record) (_ *Course, err error) {
	rewards := map[race.Cell]float64{}
	c := plan.FollowRace(func(round []race.Cell) bool {
		for _, c := range round {
			var r *trial.Result
			if r, err = s.Result(plan.Candidates[c.Candidate].Label, plan.Tasks[c.Task].Name, c.Rep); r == nil || r.Reward == nil && r.Try < LastTry {
				return false
			} else if r.Reward != nil {
				rewards[c] = *r.Reward
			}
		}
		return true
	}, rewards)
	return c, err
}
