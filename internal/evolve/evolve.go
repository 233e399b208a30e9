// Package evolve has an agent propose harnesses, keeps the best, and tests that on tasks which nobody has seen.
package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
)

// Options are a run's, whose one harness is the seed, and whose Out, MaxCost and MaxTrials are the whole evolution's.
type Options struct {
	run.Options
	Proposer Proposer
	// TestTasks, unless empty, takes the place of the test split. With NoHoldout, all tasks are in every split.
	TestTasks string
	NoHoldout bool
	// ReleaseOracleOutput shows the proposer what the training tasks' tests printed.
	ReleaseOracleOutput bool

	Iterations, InFlight int
	// MaxTime, unless zero, limits the search.
	MaxTime time.Duration
}

// A Proposer is the agent that writes candidates.
type Proposer struct {
	Agent    agent.Agent
	Model    *model.Model
	Guidance string
	Limits   budget.Limits
}

// An Evolution has passed its preflight, and holds its folder.
type Evolution struct {
	Options
	pool    *budget.Pool
	scratch *files.Scratch
	release func() error
	seed    files.Tree
	sizes   map[stage]int // in tasks
	hide    []string      // what any stage hides, and so all do
	phrases phrases

	promoting sync.Mutex // one challenge at a time, so that each meets the latest incumbent

	mu      sync.Mutex // guards what follows, and each candidate's fields
	state   *evolution.State
	counted time.Time // up to when the search's time is in the state; zero outside it
}

// Open checks all that can be checked before anything is spent, and then takes the folder. The caller closes it.
func Open(ctx context.Context, o Options) (_ *Evolution, err error) {
	e := &Evolution{Options: o, phrases: phrases{}}
	if err := cmp.Or(run.GuardOut(o.Out, o.Tasks), run.GuardOut(o.Out, cmp.Or(o.TestTasks, o.Tasks))); err != nil {
		return nil, err
	}
	if e.pool, err = budget.OpenPool(o.Out, o.MaxCost); err != nil {
		return nil, err
	}
	e.Out, e.MaxCost = e.pool.Dir, e.pool.MaxCost
	fresh, err := e.preflight(ctx)
	if err == nil {
		err = e.pool.Create()
	}
	if err != nil {
		return nil, err
	}
	if e.release, err = files.Lock(e.path("evolution.lock")); errors.Is(err, files.ErrLocked) {
		return nil, fmt.Errorf("another process is writing the evolution in %s; wait for it, or end it", o.Out)
	} else if err != nil {
		return nil, err
	}
	if e.state, err = e.takeUp(fresh); err == nil {
		// Inside a user's own module, `go test ./...` would otherwise compile and run the candidates.
		err = os.WriteFile(e.path("go.mod"), []byte("module evolution\n"), 0o644)
	}
	if err == nil {
		e.scratch, err = files.NewScratch()
	}
	if err != nil {
		return nil, errors.Join(err, e.release())
	}
	return e, nil
}

// Close lets go of the folder.
func (e *Evolution) Close() error { return errors.Join(e.scratch.Close(), e.release()) }

// A Summary is how an evolution stands once it has stopped.
type Summary struct {
	Out string `json:"out"`
	// Verdict is the headline, in plain words.
	Verdict string `json:"verdict"`
	// Gain says that the winner beat the seed on tasks that the search never saw.
	Gain bool `json:"gain"`
	// StoppedBy is iterations, trials, cost or time.
	StoppedBy string      `json:"stopped_by"`
	Spent     *budget.USD `json:"spent_usd"`
	// Archive numbers the candidates that can be parents.
	Archive []int `json:"archive"`
	*evolution.State
}

// Execute searches until a budget is spent, and then tests the winner. After an error it can be resumed.
func (e *Evolution) Execute(ctx context.Context) (*Summary, error) {
	s := &Summary{Out: e.Out, State: e.state}
	var err error
	if s.StoppedBy, err = e.search(ctx); err == nil {
		err = e.export()
	}
	if err == nil {
		err = e.conclude(ctx)
	}
	s.Verdict, s.Gain = s.Headline()
	s.Spent, s.Archive = e.spent(), e.state.Archive()
	if e.pool.Err() != nil {
		err = e.pool.Err()
	}
	return s, err
}

func (e *Evolution) spent() *budget.USD {
	if spent, known := e.pool.Spent(); known {
		return &spent
	}
	return nil
}

// update changes the state, and stores it.
func (e *Evolution) update(change func(*evolution.State)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.state)
	if !e.counted.IsZero() {
		passed := max(e.searchClock().Sub(e.counted), 0).Truncate(time.Millisecond)
		e.state.ElapsedMS, e.counted = e.state.ElapsedMS+passed.Milliseconds(), e.counted.Add(passed)
	}
	return e.state.Save(e.Out)
}

func (e *Evolution) path(parts ...string) string {
	return filepath.Join(e.Out, filepath.Join(parts...))
}

func (e *Evolution) sourceDir(number int) string { return evolution.SourceDir(e.Out, number) }

func (e *Evolution) moduleFile(number int) string {
	return e.path("candidates", evolution.Label(number), evolution.Label(number)+".wasm")
}

func (e *Evolution) note(format string, args ...any) {
	if e.Note != nil {
		e.Note(fmt.Sprintf(format, args...))
	}
}

// replaceDir has fill make a folder aside, and puts it in the place of dir once it is on the disk. After a failure, dir
// is as it was.
func replaceDir(dir, aside string, fill func(string) error) error {
	old := aside + ".old"
	for _, leftover := range []string{aside, old} {
		if err := os.RemoveAll(leftover); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(aside, 0o755); err != nil {
		return err
	}
	if err := fill(aside); err != nil {
		return err
	}
	if err := files.Sync(aside); err != nil {
		return err
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := files.Move(aside, dir); err != nil {
		_ = os.Rename(old, dir) // there may be none
		return err
	}
	return os.RemoveAll(old)
}
