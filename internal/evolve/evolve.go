// Package evolve has an agent propose harnesses, keeps the best, and tests that on tasks which nobody has seen.
package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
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

// preflight returns the state that a new evolution would have.
func (e *Evolution) preflight(ctx context.Context) (_ *evolution.State, err error) {
	s := &evolution.State{
		Format: evolution.Format, NoHoldout: e.NoHoldout, Scripted: e.Models[0].Scripted, Candidates: []*evolution.Candidate{{Status: evolution.Proposing}},
		Trials: map[string]int{}, MaxTrials: e.MaxTrials, Openings: []*evolution.Opening{},
	}
	if err := e.guard(e.Harnesses[0]); err != nil {
		return nil, errors.New("--from overlaps the tasks, --out or your home, and the proposer sees all of it; give the seed a folder of its own")
	}
	if e.seed, err = build.Source(e.Harnesses[0]); err != nil {
		return nil, err
	} else if e.seed == nil {
		return nil, errors.New("--from must name a harness's source, for the proposer to change; `cavesson new` writes one")
	}
	if err := e.checkProposer(); err != nil {
		return nil, err
	}
	s.Identity, e.sizes = map[string]string{"the seed": e.seed.Digest(), "--seed": fmt.Sprint(e.Seed), "--reps": fmt.Sprint(e.Reps)}, map[stage]int{}
	seen := map[string]stage{}
	for _, at := range []stage{training, validation, test} {
		if s.Identity["the "+string(at)+" split"], err = e.survey(ctx, at, seen); err != nil {
			return nil, fmt.Errorf("the %s split: %w", at, err)
		}
	}
	if least := e.need(training, 1) + e.need(test, 2); e.MaxTrials > 0 && e.MaxTrials < least {
		return nil, fmt.Errorf("the seed's training and the final test alone take %d trials; raise --max-trials", least)
	}
	_, err = e.takeUp(s)
	return s, err
}

func (e *Evolution) checkProposer() (err error) {
	p := &e.Proposer
	if p.Model, err = p.Agent.Bind(p.Model); err != nil {
		return fmt.Errorf("the proposer: %w", err)
	} else if e.MaxCost > 0 && p.Model.Price == nil && !p.Model.ReportsCost() {
		return fmt.Errorf("--max-cost needs the price of %s, which is unknown; pass it with --prices FILE", p.Model.Ref)
	}
	if err := sandbox.CheckKeys(p.Model.Secrets(), e.Sandboxes.Agent.Env, e.Sandboxes.Oracle.Env); err != nil {
		return err
	}
	for _, m := range p.Agent.Mounts() {
		if err := e.guard(m.Source); err != nil {
			return fmt.Errorf("the proposer: %w", err)
		}
	}
	return nil
}

// guard refuses a path that the proposer may not see.
func (e *Evolution) guard(path string) error {
	path, err := filepath.Abs(path)
	return cmp.Or(err, run.GuardMount(path, e.Tasks, e.Out), run.GuardMount(path, cmp.Or(e.TestTasks, e.Tasks), e.Out))
}

// survey makes a stage's whole preflight, and returns the digest of its tasks.
func (e *Evolution) survey(ctx context.Context, at stage, seen map[string]stage) (string, error) {
	o := e.options(at, "preflight")
	o.Harnesses, o.Note = []string{runfolder.Bare}, e.Note
	if at == training { // what is asked of the seed is the same at every stage
		o.Harnesses = e.Harnesses
	}
	plan, err := run.NewPlan(ctx, o)
	if err != nil {
		return "", err
	}
	defer plan.Close()
	var parts []string
	for _, t := range plan.Chosen() {
		face := t.Face()
		if other := seen[face]; other != "" && other != at && !e.NoHoldout {
			return "", fmt.Errorf("the task %s has the instruction and the files of one in the %s split; take it out, or pass --no-holdout", t.Name, other)
		}
		seen[face], parts = at, append(parts, t.Name, t.Digest)
		if at == training {
			for _, step := range t.Steps {
				e.phrases.add(step.Instruction)
			}
		}
	}
	e.sizes[at], e.Sandboxes.Backend = len(plan.Chosen()), plan.Sandboxes.Backend
	e.hide = slices.Compact(slices.Sorted(slices.Values(plan.Hidden())))
	e.Builder.Backend, e.Builder.Hide = e.Sandboxes.Backend, e.hide
	return digest.Of(parts...), nil
}

// takeUp returns the stored state if it may go on, and else fresh.
func (e *Evolution) takeUp(fresh *evolution.State) (*evolution.State, error) {
	was, err := evolution.Read(e.Out)
	if err != nil {
		return nil, err
	} else if _, absent := os.Stat(e.path(runsDir)); was == nil && absent == nil {
		return nil, fmt.Errorf("%s holds the runs of eval; give --out a new folder", e.Out)
	} else if was == nil {
		return fresh, nil
	} else if !e.Resume {
		return nil, fmt.Errorf("%s already holds an evolution; give --out a new folder, or go on with it by --resume", e.Out)
	}
	var changes []error
	for _, what := range slices.Sorted(maps.Keys(fresh.Identity)) {
		if was.Identity[what] != fresh.Identity[what] {
			changes = append(changes, fmt.Errorf("  %s has changed", what))
		}
	}
	if changes != nil {
		return nil, fmt.Errorf("the evolution in %s cannot be resumed:\n%w\nundo that, or give --out a new folder", e.Out, errors.Join(changes...))
	}
	e.MaxTrials = cmp.Or(e.MaxTrials, was.MaxTrials)
	was.MaxTrials = e.MaxTrials
	return was, nil
}

// Outlook says what the final test will be able to show.
func (e *Evolution) Outlook() string {
	// A pass has a variance of 1/6 if the tasks' pass rates are spread evenly.
	n := e.sizes[test]
	line := fmt.Sprintf("Tasks: %d to train on, %d to select on and %d to test on. With --reps %d, the test gives a gain to about ±%.0f points.",
		e.sizes[training], e.sizes[validation], n, e.Reps, min(100, 196*math.Sqrt(2.0/6/float64(n*e.Reps))))
	if fewest := stats.FewestTasks(stats.Alpha); n < fewest {
		line += fmt.Sprintf(" With fewer than %d test tasks, no gain can be shown.", fewest)
	}
	return line
}
