package compare

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// maxRaceCells bounds candidates × tasks × repetitions, which a ragged table could make huge.
const maxRaceCells = 10_000_000

// A Race is what the racing rule would have done, had these results come in live.
type Race struct {
	Seed        uint64 `json:"seed,string"`
	Winner      string `json:"winner"`
	TrialsUsed  int    `json:"trials_used"`
	TrialsTotal int    `json:"trials_total"`
	// Leaders holds Winner, and any that tie with it.
	Leaders []string `json:"leaders"`
	// Unknown counts the trials that it asked for and that have no reward.
	Unknown int    `json:"unknown"`
	Dropped []Drop `json:"dropped"`
}

// A Drop is a candidate that a race left behind.
type Drop struct {
	Harness     string `json:"harness"`
	AfterTrials int    `json:"after_trials"`
}

// raceReps returns, by task, the repetitions that every candidate has or is expected to have.
func (t *Table) raceReps() (reps []int, sum int) {
	for task := range t.tasks {
		least := math.MaxInt
		for _, c := range t.candidates {
			least = min(least, c.cells[task].expected)
		}
		reps, sum = append(reps, least), sum+least
	}
	return reps, sum
}

func (t *Table) race(seed uint64) (*Race, error) {
	reps, slots := t.raceReps()
	if slices.Max(reps) > maxRaceCells/(len(t.candidates)*len(t.tasks)) {
		return nil, fmt.Errorf("a race over these results could pass the limit of %d trials; race fewer at once", maxRaceCells)
	}
	out, used := &Race{Seed: seed, TrialsTotal: slots * len(t.candidates), Dropped: []Drop{}}, make([]int, len(t.candidates))
	r := race.New(len(t.candidates), len(t.tasks), slices.Max(reps), seed)
	r.Play(func(c race.Cell) (float64, bool) {
		if c.Rep > reps[c.Task] { // nobody plays this slot, so it moves nobody
			return 0, false
		}
		o := t.trial(t.candidates[c.Candidate], c.Task, c.Rep)
		out.TrialsUsed++
		used[c.Candidate]++
		if !o.known() {
			out.Unknown++
		}
		return o.reward, o.known()
	})
	if out.Unknown == out.TrialsUsed {
		return nil, errors.New("no trial has a reward, so there is nothing to race; finish the run with --resume")
	}
	out.Winner = t.candidates[r.Winner()].Label
	for _, i := range r.Leaders() {
		out.Leaders = append(out.Leaders, t.candidates[i].Label)
	}
	for i, c := range t.candidates {
		if _, dropped := r.Dropped(i); dropped {
			out.Dropped = append(out.Dropped, Drop{c.Label, used[i]})
		}
	}
	return out, nil
}

// A Course is how the race of a raced run went. The lists hold labels, in the order of the run's plan.
type Course struct {
	Over bool `json:"over"`
	// Leaders is empty until it is over. Several are a tie.
	Leaders []string `json:"leaders"`
	In      []string `json:"still_in"`

	standings map[string]standing
}

// A standing ranks before any mean does. Without a course, all have the same.
type standing int

const (
	leading standing = iota - 2
	stillIn
	behind
)

func courseOf(s *runfolder.Folder) (*Course, error) {
	went, err := s.Course()
	if err != nil {
		return nil, err
	}
	c := &Course{Over: went.Over, Leaders: append([]string{}, went.Leaders...), standings: map[string]standing{}}
	for _, planned := range s.Candidates {
		if !went.Dropped[planned.Label] {
			c.In, c.standings[planned.Label] = append(c.In, planned.Label), stillIn
		}
	}
	for _, label := range c.Leaders {
		c.standings[label] = leading
	}
	return c, nil
}

func (c *Course) standing(label string) standing {
	if c == nil {
		return behind
	}
	return c.standings[label]
}

func (c *Course) verdict() string {
	switch {
	case !c.Over:
		return fmt.Sprintf("The race is unfinished, with %s still in; finish it with --resume. A race gives no significance verdict.", list(c.In))
	case len(c.Leaders) == 0:
		return "The race has no leader, since no trial has a reward."
	case len(c.Leaders) > 1:
		return fmt.Sprintf("The race %s. A race gives no significance verdict.", pick(c.Leaders))
	}
	return fmt.Sprintf("The race %s. A race gives no significance verdict: to test the leader, run it and the baseline afresh without --race.", pick(c.Leaders))
}

func pick(leaders []string) string {
	if len(leaders) > 1 {
		return "ends in a tie of " + list(leaders)
	}
	return "picks " + leaders[0]
}
