// Package evolution reads and writes evolution.json, which records what an evolution has decided. It is separate from
// package evolve so that a report can read the file without importing the runner.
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
	Format    = 2
	stateFile = "evolution.json"
)

// Status says how far a candidate got.
type Status string

// The statuses of a candidate that is still under way, in order.
const (
	Proposing Status = "proposing"
	Racing    Status = "racing" // The candidate is built, and has its first look at the training tasks.
)

// The statuses of a candidate that has been tried, or will not be. The last three follow the evidence, so they can change.
const (
	Seed        Status = "seed"
	Refused     Status = "refused" // The candidate was left unfinished, did not build, faulted on sample events or in learning, or cannot be graded.
	Duplicate   Status = "duplicate"
	Lost        Status = "lost"         // Its change clearly lowers the reward.
	NotPromoted Status = "not_promoted" // Its change has not earned a place in the best candidate.
	Promoted    Status = "promoted"     // Its change is in the best candidate. A mix is promoted if it is the best, or was so and has a child.
)

// Settled reports whether a candidate is past its first look.
func (s Status) Settled() bool { return s != Proposing && s != Racing }

// Origin says who wrote a candidate.
type Origin string

// The origins.
const (
	Given    Origin = "given"    // The user gave it with --from.
	Proposed Origin = "proposed" // The proposer wrote it, to try an idea.
	Mixed    Origin = "mixed"    // The search added changes to its parent, or took some out, by applying their diffs.
	Merged   Origin = "merged"   // The proposer brought a change into its parent, since the diff did not apply.
)

// State is the content of evolution.json. It holds only decisions, since the trials are stored in the evolution's runs.
type State struct {
	Format int `json:"format"`
	// Identity holds what a resume may not change, such as digests of the starting harness and the tasks. Its keys appear in errors.
	Identity  map[string]string `json:"identity"`
	NoHoldout bool              `json:"no_holdout"`
	Scripted  bool              `json:"scripted"`
	Aim       Aim               `json:"aim"`
	// Candidates are in the order of their numbers. The first is the seed, the harness that the search starts from.
	Candidates []*Candidate `json:"candidates"`
	Incumbent  int          `json:"incumbent"`
	// Round is the round that is under way, if any. Rounds counts those that are finished.
	Round  *Round `json:"round,omitempty"`
	Rounds int    `json:"rounds"`
	// Trials maps each run's name to the trials that it used. A run that is under way counts all that it may need.
	Trials    map[string]int `json:"trials"`
	MaxTrials int            `json:"max_trials,omitempty"`
	ElapsedMS int64          `json:"elapsed_ms"`
	// Ended is nil while the search has more to do.
	Ended *Ending `json:"ended,omitempty"`
	// Openings are the uses of the test split, oldest first.
	Openings []*Opening `json:"openings"`
}

// A Candidate is the starting harness (the seed) or a proposed one. Only the seed has no Parent.
type Candidate struct {
	Number int    `json:"number"`
	Parent *int   `json:"parent"`
	Status Status `json:"status"`
	Origin Origin `json:"origin"`
	// Changes lists all that sets the candidate apart from the first seed, in order. A change is the difference between a candidate and
	// its parent, and has that candidate's number. A [Mixed] candidate has no change of its own.
	Changes []int `json:"changes"`
	// Merges is the change that a [Merged] candidate brings into its parent.
	Merges int `json:"merges,omitempty"`
	// Worth is what the candidate's own change adds to its parent, and Standing what the whole candidate adds to the first seed.
	// Each is nil until there is evidence. Both draw on the validation tasks, so the proposer must not see them.
	Worth    *Worth `json:"worth,omitempty"`
	Standing *Worth `json:"standing,omitempty"`
	// Archived is true if the candidate may be drawn as a parent.
	Archived bool `json:"archived,omitempty"`
	// Ungradable is true if its trials kept ending in error where the seed's did not. No candidate that holds its change may lead.
	Ungradable bool `json:"ungradable,omitempty"`
	// CannotAdd and CannotRemove are true once a mix has failed to build for having its change put in, or taken out.
	CannotAdd    bool `json:"cannot_add,omitempty"`
	CannotRemove bool `json:"cannot_remove,omitempty"`
	// ValidationFault is the first fault or lasting error on a validation task. It may quote that task, so it is for the operator alone.
	ValidationFault string `json:"validation_fault,omitempty"`
	// Hypothesis is the final message of the agent that wrote the candidate, which explains its change.
	Hypothesis string `json:"hypothesis,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Digest     string `json:"digest,omitempty"`
	// MemoryDigest is the digest of what the candidate learnt from the training tasks.
	MemoryDigest string   `json:"memory_digest,omitempty"`
	Flags        []string `json:"flags,omitempty"`
	// Rival is the number of the candidate that this one last played the validation tasks against, or else its parent's.
	Rival      int         `json:"rival"`
	Training   *Training   `json:"training,omitempty"`
	Validation *Validation `json:"validation,omitempty"`
	// Spent is what the whole evolution had spent when the candidate was settled.
	Spent *budget.USD `json:"spent_usd,omitempty"`
}

// IsProbe reports whether the candidate is a mix that only served to gather evidence on its changes. Lists leave those out.
func (c *Candidate) IsProbe() bool { return c.Origin == Mixed && c.Status != Promoted }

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

// Doubtful returns how many of the candidate's own training and validation trials were passes in doubt.
func (c *Candidate) Doubtful() int {
	return cmp.Or(c.Training, new(Training)).Doubtful + cmp.Or(c.Validation, new(Validation)).Doubtful
}

// Discarded returns how many tries of those trials ended in error, and were made again.
func (c *Candidate) Discarded() int {
	return cmp.Or(c.Training, new(Training)).Discarded + cmp.Or(c.Validation, new(Validation)).Discarded
}

// Label returns the name of the candidate with this number.
func Label(number int) string { return fmt.Sprint("c", number) }

// Training holds a candidate's mean rewards on the training tasks, with each doubtful pass as 0. Whole is false if it has not played
// every task.
type Training struct {
	Mean   float64            `json:"mean"`
	Whole  bool               `json:"whole"`
	Tasks  map[string]float64 `json:"tasks"`
	Trials int                `json:"trials"`
	Usage  budget.Usage       `json:"usage"`
	// Doubtful counts the passes that were counted as 0, and Discarded the tries that ended in error and were made again.
	Doubtful  int `json:"doubtful"`
	Discarded int `json:"discarded_tries"`
}

// Validation holds the mean rewards of a candidate and of its rival, on the validation tasks that both have played.
// Each doubtful pass counts as 0.
type Validation struct {
	Mean  float64 `json:"mean"`
	Rival float64 `json:"rival_mean"`
	// Doubtful and Discarded are the candidate's, as in [Training].
	Doubtful  int `json:"doubtful"`
	Discarded int `json:"discarded_tries"`
}

// An Opening is one use of the test split, to compare a winner with the starting harness.
type Opening struct {
	Winner int       `json:"winner"`
	At     time.Time `json:"at"`
	// Reps is how often each task is played. In format 1 it is 0, which stands for --reps.
	Reps int `json:"reps,omitempty"`
	// Analysis is nil until the test run has finished.
	Analysis *compare.Analysis `json:"analysis"`
}

// Read returns the state of the evolution in dir, or nil and no error if dir holds no evolution.
func Read(dir string) (*State, error) {
	path := filepath.Join(dir, stateFile)
	data, err := files.Read(path, 1<<30)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	s := new(State)
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if s.Format > Format { // A newer format may also have failed to parse, and must not be called damaged.
		return nil, version.NewerFormat(dir, s.Format, Format)
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	s.migrate()
	if err := s.renewAnalyses(dir); err != nil {
		return nil, err
	}
	return s, nil
}

// check makes sure that every candidate number in the state is a valid index of Candidates, and that parents come first.
func (s *State) check() error {
	numbers := []int{s.Incumbent}
	for i, c := range s.Candidates {
		if c == nil || c.Number != i || (c.Parent == nil) != (i == 0) || i > 0 && *c.Parent >= i || slices.Contains(c.Changes, 0) {
			return fmt.Errorf("candidate %d is out of place", i)
		}
		numbers = append(append(numbers, c.Rival, c.Merges, *cmp.Or(c.Parent, new(0))), c.Changes...)
	}
	for _, arm := range cmp.Or(s.Round, new(Round)).Arms {
		numbers = append(append(numbers, arm.Base), arm.Toggles...)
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

// Archive returns the numbers of the candidates that can be parents: the best so far, and those that may yet prove as good.
func (s *State) Archive() (numbers []int) {
	for _, c := range s.Candidates {
		if c.Archived || c.Number == s.Incumbent {
			numbers = append(numbers, c.Number)
		}
	}
	return numbers
}

// TrialsUsed returns how many trials count toward --max-trials.
func (s *State) TrialsUsed() (total int) {
	for _, n := range s.Trials {
		total += n
	}
	return total
}

// Clone returns a copy that later changes to s do not reach. The search replaces what a candidate points to, and never edits it.
func (s *State) Clone() *State {
	clone := *s
	clone.Trials, clone.Candidates, clone.Openings = maps.Clone(s.Trials), nil, []*Opening{}
	for _, c := range s.Candidates {
		clone.Candidates = append(clone.Candidates, new(*c))
	}
	for _, o := range s.Openings {
		clone.Openings = append(clone.Openings, new(*o))
	}
	return &clone
}

// Save stores the state in dir.
func (s *State) Save(dir string) error { return files.SaveJSON(filepath.Join(dir, stateFile), s) }

// SourceDir returns where the evolution in dir keeps a candidate's source.
func SourceDir(dir string, number int) string {
	return filepath.Join(dir, "candidates", Label(number), "source")
}

// CurrentOpening returns the latest use of the test split if it tested the current best candidate, and otherwise nil.
func (s *State) CurrentOpening() *Opening {
	if n := len(s.Openings); n > 0 && s.Openings[n-1].Winner == s.Incumbent {
		return s.Openings[n-1]
	}
	return nil
}
