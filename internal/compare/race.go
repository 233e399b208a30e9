package compare

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Course says how a race went: a run made with --race, which drops weak candidates early. Its lists hold labels, in the plan's order.
type Course struct {
	Over bool `json:"over"`
	// Leaders is empty until the race is over, and has several entries after a tie.
	Leaders []string `json:"leaders"`
	In      []string `json:"still_in"`
}

func courseOf(run *runfolder.Folder) (*Course, error) {
	stored, err := run.Course()
	if err != nil {
		return nil, err
	}
	c := &Course{Over: stored.Over, Leaders: append([]string{}, stored.Leaders...)}
	for _, planned := range run.Candidates {
		if !stored.Dropped[planned.Label] {
			c.In = append(c.In, planned.Label)
		}
	}
	return c, nil
}

// maxRaceCells limits candidates × tasks × repetitions, which a single task with many repetitions could make huge.
const maxRaceCells = 10_000_000

// A Race is the result of simulating --race, which drops weak candidates early, on the results in a table.
type Race struct {
	Seed        uint64 `json:"seed,string"`
	Winner      string `json:"winner"`
	TrialsUsed  int    `json:"trials_used"`
	TrialsTotal int    `json:"trials_total"`
	// Leaders holds Winner, and any candidates that tie with it.
	Leaders []string `json:"leaders"`
	// Unknown counts the trials that the race asked for and that have no reward, or that only a lopsided retry gave one.
	Unknown int    `json:"unknown"`
	Dropped []Drop `json:"dropped"`
}

// A Drop names a candidate that a race dropped, and how many of its trials the race had used by then.
type Drop struct {
	Harness     string `json:"harness"`
	AfterTrials int    `json:"after_trials"`
}

// race simulates a race on the table's results. For each task, it uses only as many repetitions as every candidate should have.
// Doubtful passes count as 0, and lopsided retries as errors.
func (t *Table) race(seed uint64) (*Race, error) {
	out := &Race{Seed: seed, Dropped: []Drop{}}
	reps := slices.Repeat([]int{math.MaxInt}, len(t.tasks))
	for task := range reps {
		for _, c := range t.candidates {
			reps[task] = min(reps[task], c.cells[task].expected)
		}
		out.TrialsTotal += reps[task] * len(t.candidates)
	}
	if slices.Max(reps) > maxRaceCells/(len(t.candidates)*len(t.tasks)) {
		return nil, fmt.Errorf("a race over these results could pass the limit of %d trials; race fewer at once", maxRaceCells)
	}
	used, worst := make([]int, len(t.candidates)), make([][]cell, len(t.candidates))
	usualRate := t.lowestRetryRate()
	for i, c := range t.candidates {
		worst[i] = c.worstCells(usualRate)
	}
	r := race.New(race.Latest, len(t.candidates), len(t.tasks), slices.Max(reps), seed)
	r.Play(func(c race.Cell) (float64, bool) {
		if c.Rep > reps[c.Task] { // A repetition beyond the task's count is unknown for all candidates, so it changes no standing.
			return 0, false
		}
		o := t.trial(t.candidates[c.Candidate], worst[c.Candidate][c.Task], c.Task, c.Rep)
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

func (r *Race) verdict() string {
	return fmt.Sprintf("The race %s, using %d of %d trials (%.1f%%). A race gives no significance verdict.",
		describeLeaders(r.Leaders), r.TrialsUsed, r.TrialsTotal, 100*float64(r.TrialsUsed)/float64(r.TrialsTotal))
}

func (c *Course) verdict() string {
	switch {
	case !c.Over:
		return fmt.Sprintf("The race is unfinished, with %s still in; finish it with --resume. A race gives no significance verdict.", list(c.In))
	case len(c.Leaders) == 0:
		return "The race has no leader, since no trial has a reward."
	case len(c.Leaders) > 1:
		return fmt.Sprintf("The race %s. A race gives no significance verdict.", describeLeaders(c.Leaders))
	}
	return fmt.Sprintf("The race %s. A race gives no significance verdict: to test the leader, run it and the baseline afresh without --race.",
		describeLeaders(c.Leaders))
}

// doubtOfLeaders returns a sentence for each leader of a raced run that was retried more than its rivals. A live race retries errors.
func (t *Table) doubtOfLeaders() (text string) {
	usualRate := t.lowestRetryRate()
	for _, c := range t.candidates {
		if slices.Contains(t.course.Leaders, c.Label) && c.excessRetries(usualRate) > 0 {
			text += fmt.Sprintf(" Lopsided retries may explain the lead of %s, which had %s.", c.Label, count(c.retries, "discarded try"))
		}
	}
	return text
}

func describeLeaders(leaders []string) string {
	if len(leaders) > 1 {
		return "ends in a tie of " + list(leaders)
	}
	return "picks " + leaders[0]
}
