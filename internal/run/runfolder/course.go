package runfolder

import (
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// LastTry is the try from which a race scores a trial in error as the lowest reward. Earlier tries are repeated, so that Cavesson's
// own failure drops no candidate. The limit keeps a candidate that always causes errors from stalling the race.
const LastTry = 4

// A Course is how far a race has got. It names candidates by their labels.
type Course struct {
	Over bool
	// Leaders is empty until the race is over. More than one means a tie.
	Leaders []string
	Dropped map[string]bool

	field *race.Race
}

// Skipped counts the repetitions of tasks that the race has passed over, for every candidate.
func (c *Course) Skipped() int { return c.field.Skipped() }

// Skips reports whether the race has passed over a trial's task and repetition.
func (c *Course) Skips(at race.Cell) bool { return c.field.Skips(at.Task, at.Rep) }

// FollowRace steps through a race. It calls settle for each round, which must fill in that round's rewards, or return false to stop.
func (r *Record) FollowRace(settle func(round []race.Cell) bool, rewards map[race.Cell]float64) *Course {
	field := race.New(r.RaceRule, len(r.Candidates), len(r.Tasks), r.Reps, r.Seed)
	c := &Course{Dropped: map[string]bool{}, field: field}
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

// Course works out how far a run with --race has got, from its stored results.
func (f *Folder) Course() (*Course, error) { return f.CourseOf(&f.Record) }

// CourseOf is like [Folder.Course], but for plan, which may have more repetitions than the stored run.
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
				rewards[c] = r.CountedReward()
			}
		}
		return true
	}, rewards)
	return c, err
}
