// Package evolution reads and writes what an evolution has decided, for the search that makes it and for its report.
package evolution

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const (
	// Format is the version of evolution.json.
	Format    = 1
	stateFile = "evolution.json"
)

// Status says how far a candidate got.
type Status string

// The statuses of a candidate that is still under way, in order.
const (
	Proposing   Status = "proposing"
	Racing      Status = "racing"
	Waiting     Status = "waiting" // it has kept up on the training tasks
	Challenging Status = "challenging"
)

// The statuses of a candidate that is settled.
const (
	Seed        Status = "seed"
	Refused     Status = "refused" // it did not build, faulted on the sample events or in learning, or cannot be graded
	Duplicate   Status = "duplicate"
	Lost        Status = "lost"         // on the training tasks
	NotPromoted Status = "not_promoted" // on the validation tasks
	Promoted    Status = "promoted"
)

// Settled reports whether nothing more will be done with the candidate.
func (s Status) Settled() bool {
	return s != Proposing && s != Racing && s != Waiting && s != Challenging
}

// State is evolution.json. Each paid trial lies in a run, so it holds only what was decided.
type State struct {
	Format int `json:"format"`
	// Identity covers the seed's source and each split's tasks, none of which may change.
	Identity  map[string]string `json:"identity"`
	NoHoldout bool              `json:"no_holdout"`
	Scripted  bool              `json:"scripted"`
	// Candidates are in the order of their numbers. The first is the seed.
	Candidates []*Candidate `json:"candidates"`
	Incumbent  int          `json:"incumbent"`
	// Trials counts by run. One that is under way counts all that it may need.
	Trials    map[string]int `json:"trials"`
	MaxTrials int            `json:"max_trials,omitempty"`
	ElapsedMS int64          `json:"elapsed_ms"`
	// Openings are the uses of the test split, oldest first.
	Openings []*Opening `json:"openings"`
}

// A Candidate is one proposal. Its files go by its number.
type Candidate struct {
	Number int    `json:"number"`
	Parent *int   `json:"parent"`
	Status Status `json:"status"`
	// Hypothesis is the proposer's final text.
	Hypothesis string `json:"hypothesis,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Digest     string `json:"digest,omitempty"`
	// MemoryDigest is that of what it learnt from the training tasks.
	MemoryDigest string   `json:"memory_digest,omitempty"`
	Flags        []string `json:"flags,omitempty"`
	// Rival is the incumbent that it is set against, or last was.
	Rival      int       `json:"rival"`
	Training   *Training `json:"training,omitempty"`
	Validation *Duel     `json:"validation,omitempty"`
	// Spent is the whole evolution's spend by the time that it was settled.
	Spent *budget.USD `json:"spent_usd,omitempty"`
}

// Label is the candidate's name in runs and folders.
func (c *Candidate) Label() string { return Label(c.Number) }

// Outcome says in a line what became of the candidate.
func (c *Candidate) Outcome() string {
	line := strings.ReplaceAll(string(c.Status), "_", " ")
	if c.Reason != "" {
		line += fmt.Sprintf(" (%.200s)", strings.Join(strings.Fields(c.Reason), " "))
	}
	if len(c.Flags) > 0 {
		line += "; flagged " + strings.Join(c.Flags, ", ")
	}
	return line
}

// Label returns the name of the candidate with this number.
func Label(number int) string { return fmt.Sprint("c", number) }

// Training is a candidate's results on the training tasks. A race may have cut them short.
type Training struct {
	Mean   float64            `json:"mean"`
	Whole  bool               `json:"whole"`
	Tasks  map[string]float64 `json:"tasks"`
	Trials int                `json:"trials"`
	Usage  budget.Usage       `json:"usage"`
}

// A Duel is the means of a candidate and its rival, on the same fresh repetitions.
type Duel struct {
	Mean  float64 `json:"mean"`
	Rival float64 `json:"rival_mean"`
}

// Won reports whether the candidate did better. It has a margin, so that rounding in a sum cannot promote one.
func (d *Duel) Won() bool { return d.Mean > d.Rival+1e-9 }

// An Opening is one use of the test split.
type Opening struct {
	Winner int       `json:"winner"`
	At     time.Time `json:"at"`
	// Analysis is nil until its run is over.
	Analysis *compare.Analysis `json:"analysis"`
}

// Read returns the state of the evolution in dir, or nil twice if it holds none.
func Read(dir string) (*State, error) {
	s, path := new(State), filepath.Join(dir, stateFile)
	data, err := files.Read(path, 1<<30)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, s)
	}
	if s.Format > Format {
		return nil, version.NewerFormat(dir, s.Format, Format)
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return s, nil
}

func (s *State) check() error {
	numbers := []int{s.Incumbent}
	for i, c := range s.Candidates {
		if c == nil || c.Number != i || (c.Parent == nil) != (i == 0) {
			return fmt.Errorf("candidate %d is out of place", i)
		}
		numbers = append(numbers, c.Rival, *cmp.Or(c.Parent, new(0)))
	}
	for _, o := range s.Openings {
		numbers = append(numbers, cmp.Or(o, &Opening{Winner: -1}).Winner)
	}
	for _, n := range numbers {
		if n < 0 || n >= len(s.Candidates) || s.Trials == nil {
			return errors.New("it names a candidate that it does not hold")
		}
	}
	return nil
}

// Save stores the state in dir.
func (s *State) Save(dir string) error { return files.SaveJSON(filepath.Join(dir, stateFile), s) }

// SourceDir returns where the evolution in dir keeps a candidate's source.
func SourceDir(dir string, number int) string {
	return filepath.Join(dir, "candidates", Label(number), "source")
}

// Headline says what the latest opening showed, and whether that is a gain on tasks that the search never saw.
func (s *State) Headline() (verdict string, gain bool) {
	n := len(s.Openings)
	switch {
	case s.Incumbent == 0:
		return "No candidate beat the seed, so the test split was not opened.", false
	case n == 0 || s.Openings[n-1].Winner != s.Incumbent || s.Openings[n-1].Analysis == nil || len(s.Openings[n-1].Analysis.Comparisons) == 0:
		return Label(s.Incumbent) + " leads, and has not been tested yet.", false
	}
	c := s.Openings[n-1].Analysis.Comparisons[0]
	if s.NoHoldout {
		return "On the tasks that were searched on, which overstates any gain: " + c.Verdict, false
	}
	verdict = "On the test split: " + c.Verdict
	if n > 1 {
		verdict += fmt.Sprintf(" The test split has now been opened %d times, which makes a false gain more likely.", n)
	}
	return verdict, c.Finding == compare.Better
}

// DrawParent is the incumbent half of the time, and otherwise any of the archive.
func (s *State) DrawParent(draw uint64) int {
	if draw%2 == 0 {
		return s.Incumbent
	}
	archive := s.Archive()
	return archive[draw/2%uint64(len(archive))]
}

// Archive returns the incumbent, the first to reach the best reward on each training task, and the front of reward
// against cost. It goes by the training tasks alone.
func (s *State) Archive() []int {
	kept, best := map[int]bool{s.Incumbent: true}, map[string]*Candidate{}
	var whole []*Candidate
	for _, c := range s.Candidates {
		if c.Training == nil {
			continue
		} else if c.Training.Whole {
			whole = append(whole, c)
		}
		for name, reward := range c.Training.Tasks {
			if best[name] == nil || reward > best[name].Training.Tasks[name] {
				best[name] = c
			}
		}
	}
	for _, c := range best {
		kept[c.Number] = true
	}
	for _, c := range whole {
		if !slices.ContainsFunc(whole, func(other *Candidate) bool { return other.dominates(c) }) {
			kept[c.Number] = true
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// dominates lets the earlier of two equals win.
func (c *Candidate) dominates(other *Candidate) bool {
	a, b := c.Training, other.Training
	costA, costB := float64(a.Usage.Tokens()), float64(b.Usage.Tokens())
	if x, known := a.Usage.Cost(); known {
		if y, known := b.Usage.Cost(); known {
			costA, costB = float64(x), float64(y)
		}
	}
	return a.Mean >= b.Mean && costA <= costB && (a.Mean > b.Mean || costA < costB || c.Number < other.Number)
}
