package runfolder

import (
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// LastTry is the try from which a race counts an error as the lowest reward. Before that it waits for a real reward, so
// that our own failure drops nobody. After it, a candidate that always causes errors cannot hold the race up for ever.
const LastTry = 4

// A Course is how far a race has got. It names candidates by their labels.
type Course struct {
	Over bool
	// Leaders is empty until the race is over. More than one means a tie.
	Leaders []string
	Dropped map[string]bool
}

// FollowRace goes through a race round by round. settle must put the rewards of a round's trials into rewards, and
// returns false to stop if it cannot.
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
	c.Over = len(round) == 0
	if c.Over && len(rewards) > 0 {
		for _, i := range field.Leaders() {
			c.Leaders = append(c.Leaders, r.Candidates[i].Label)
		}
	}
	return c
}

// Course replays a raced run from its results.
func (f *Folder) Course() (*Course, error) { return f.CourseOf(&f.Record) }

// CourseOf replays the run's results as a race of plan, which may have more repetitions than the run had.
func (f *Folder) CourseOf(plan *Record) (_ *Course, err error) {
	rewards := map[race.Cell]float64{}
	c := plan.FollowRace(func(round []race.Cell) bool {
		for _, c := range round {
			var r *trial.Result
			r, err = f.Result(plan.Candidates[c.Candidate].Label, plan.Tasks[c.Task].Name, c.Rep)
			if r == nil || r.Reward == nil && r.Try < LastTry {
				return false
			}
			if r.Reward != nil {
				rewards[c] = *r.Reward
			}
		}
		return true
	}, rewards)
	return c, err
}
