// Package evolve has an agent propose harnesses, keeps the best one, and tests it on tasks that the search never saw.
//
// The loop is in search.go, and package strategy chooses its steps. The seed is the harness that it starts from, and the incumbent, or
// leader, is the best candidate so far.
// Each step saves its outcome in an [evolution.State], so an evolution can be resumed after a kill at any point.
package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/records"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Options configure an evolution.
type Options struct {
	// Harnesses holds the seeds. The first is the baseline of the final test. Out, MaxCost and MaxTrials apply to the evolution as a whole.
	run.Options
	Proposer Proposer
	Aim      evolution.Aim
	// TestReps is how often the final test plays each task. Zero means as often as Reps.
	TestReps int
	// Watch, if it is not nil, is called each time that the evolution moves on. Calls are never concurrent.
	Watch func(Progress)
	// TestTasks, if it is set, is a folder of tasks that replaces the test split.
	TestTasks string
	// NoHoldout uses all of the tasks for training, for validation and for the final test.
	NoHoldout bool
	// ReleaseOracleOutput shows the proposer what the training tasks' tests printed.
	ReleaseOracleOutput bool
	// Iterations is the number of candidates to propose, and InFlight is how many may be under way at once.
	Iterations, InFlight int
	// MaxTime limits the search, but not the starting harness's own run or the final test. Zero means no limit.
	MaxTime time.Duration
}

// A Proposer is the agent that writes candidates.
type Proposer struct {
	Agent    agent.Agent
	Model    *model.Model
	Guidance string        // The user's own text, which is added to the proposer's instruction.
	Limits   budget.Limits // The budget for one proposal.
	// MaxTrials is how many trials each proposal may spend on its drafts. Zero takes that tool away.
	MaxTrials int
}

// Secrets returns the run's secrets together with the key of the proposer's model.
func (o *Options) Secrets() secret.Set {
	return o.Options.Secrets().With(o.Proposer.Model.Secrets()...)
}

// An Evolution is ready to execute. It has passed its preflight checks, and holds the lock on its folder.
type Evolution struct {
	Options
	dryRun      bool // It is true for a [Preview], which makes only the checks that write nothing.
	pool        *budget.Pool
	scratch     *files.Scratch
	unlock      func() error
	seedSource  files.Tree
	otherSeeds  []files.Tree
	taskCounts  map[task.Split]int
	taskNames   map[task.Split][]string
	hidden      []string // The paths that no fence may see, collected from all three splits.
	taskPhrases phraseSet
	training    *run.Plan // A plan of the training tasks that is never run. It keeps their images readable.
	records     *records.Store

	historyMu sync.Mutex // Guards the history's folder.
	trials    trialLog
	status    status

	mu           sync.Mutex // Guards the fields below, and the fields of each candidate.
	state        *evolution.State
	countedUntil time.Time // The time up to which state.ElapsedMS counts. It is zero while the search is not running.
}

// check makes the checks that come before the folder is written. It also returns the state of a new evolution.
func check(ctx context.Context, o Options, dryRun bool) (e *Evolution, fresh *evolution.State, err error) {
	e = &Evolution{Options: o, dryRun: dryRun, taskCounts: map[task.Split]int{}, taskNames: map[task.Split][]string{}, taskPhrases: phraseSet{}}
	for _, tasks := range e.taskFolders() {
		if err := run.GuardOut(o.Out, tasks); err != nil {
			return nil, nil, err
		}
	}
	if e.pool, err = budget.OpenPool(o.Out, o.MaxCost); err != nil {
		return nil, nil, err
	}
	e.Out, e.MaxCost = e.pool.Dir, e.pool.MaxCost
	fresh, err = e.preflight(ctx)
	return e, fresh, err
}

// Open checks all that can be checked before anything is spent, and then locks the folder. The caller must call Close.
func Open(ctx context.Context, o Options) (*Evolution, error) {
	e, fresh, err := check(ctx, o, false)
	if err != nil {
		return nil, err
	}
	if err := e.pool.Create(); err != nil {
		return nil, err
	}
	e.unlock, err = files.Lock(e.path("evolution.lock"))
	if errors.Is(err, files.ErrLocked) {
		return nil, fmt.Errorf("another process is writing the evolution in %s; wait for it, or end it", o.Out)
	} else if err != nil {
		return nil, err
	}
	if e.state, err = e.loadState(fresh); err != nil { // The stored state may have changed before we got the lock.
		return nil, errors.Join(err, e.unlock())
	}
	// If the folder is inside a user's Go module, this file keeps `go test ./...` from compiling and running the candidates.
	if err := os.WriteFile(e.path("go.mod"), []byte("module evolution\n"), 0o644); err != nil {
		return nil, errors.Join(err, e.unlock())
	}
	if e.scratch, err = files.NewScratch(); err != nil {
		return nil, errors.Join(err, e.unlock())
	}
	if err := e.openRecords(ctx); err != nil {
		return nil, errors.Join(err, e.scratch.Close(), e.unlock())
	}
	return e, nil
}

// Close removes the evolution's temporary files and unlocks its folder.
func (e *Evolution) Close() error {
	e.training.Close()
	return errors.Join(e.scratch.Close(), e.unlock())
}

// preflight checks the starting harness, the proposer, the tasks and any stored state. It returns the state of a new evolution.
func (e *Evolution) preflight(ctx context.Context) (_ *evolution.State, err error) {
	if err := e.readSeeds(); err != nil {
		return nil, err
	}
	if err := e.checkSeedMemories(); err != nil {
		return nil, err
	}
	if err := e.checkProposer(); err != nil {
		return nil, err
	}
	if err := e.checkNoSplitIsEmpty(); err != nil {
		return nil, err
	}
	identity := map[string]string{"the seed": e.seedSource.Digest(), "--seed": fmt.Sprint(e.Seed), "--reps": fmt.Sprint(e.Reps)}
	seen, note := map[string]task.Split{}, onceEach(e.Note)
	for _, split := range []task.Split{task.Train, task.Validation, task.Test} {
		if identity["the "+string(split)+" split"], err = e.checkSplit(ctx, split, seen, note); err != nil {
			return nil, fmt.Errorf("the %s split: %w", split, err)
		}
	}
	if err := e.checkOtherSeeds(ctx); err != nil {
		return nil, err
	}
	if least := e.trialsNeeded(task.Train, 1) + e.trialsNeeded(task.Test, 2); e.MaxTrials > 0 && e.MaxTrials < least {
		return nil, fmt.Errorf("the seed's training and the final test alone take %d trials; raise --max-trials", least)
	}
	fresh := &evolution.State{
		Format: evolution.Format, Identity: identity, NoHoldout: e.NoHoldout, Scripted: e.Models[0].Scripted, MaxTrials: e.MaxTrials, Aim: e.Aim,
		Candidates: []*evolution.Candidate{{Status: evolution.Proposing, Origin: evolution.Given, Changes: []int{}}}, Trials: map[string]int{}, Openings: []*evolution.Opening{},
	}
	_, err = e.loadState(fresh)
	return fresh, err
}

func (e *Evolution) checkProposer() (err error) {
	p := &e.Proposer
	if p.Model, err = p.Agent.Bind(p.Model); err != nil {
		return fmt.Errorf("the proposer: %w", err)
	}
	if e.MaxCost > 0 && p.Model.Price == nil && !p.Model.ReportsCost() {
		return fmt.Errorf("--max-cost needs the price of %s, which is unknown; pass it with --prices FILE", p.Model.Ref)
	}
	if m := e.Models[0]; e.Aim.MaxMeanCost > 0 && m.Price == nil && !m.ReportsCost() {
		return fmt.Errorf("--max-mean-cost needs the price of %s, which is unknown; pass it with --prices FILE", m.Ref)
	}
	if err := sandbox.CheckKeys(p.Model.Secrets(), e.Sandboxes.Agent.Env, e.Sandboxes.Oracle.Env); err != nil {
		return err
	}
	for _, m := range p.Agent.Mounts() {
		if err := e.checkProposerMaySee(m.Source); err != nil {
			return fmt.Errorf("the proposer: %w", err)
		}
	}
	return nil
}

// checkProposerMaySee refuses a path that would show the proposer the tasks, the evolution's folder or the user's home.
func (e *Evolution) checkProposerMaySee(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	for _, tasks := range e.taskFolders() {
		if err := run.GuardMount(path, tasks, e.Out); err != nil {
			return err
		}
	}
	return nil
}

// checkSplit makes a run's preflight checks on one split, records in e what they found, and returns a digest of the
// split's tasks. It refuses a duplicate of a task in another split, which it detects by adding each task to seen.
func (e *Evolution) checkSplit(ctx context.Context, split task.Split, seen map[string]task.Split, note func(string)) (string, error) {
	o := e.runOptions(split, "preflight")
	o.Harnesses, o.Note = []string{runfolder.Bare}, note
	if split == task.Train { // The starting harness needs checking only once, not for each split.
		o.Harnesses = e.Harnesses[:1]
	}
	plan, err := e.planSplit(ctx, o)
	if err != nil {
		return "", err
	}
	defer plan.Close()
	var parts []string
	for _, t := range plan.Chosen() {
		visible := t.VisibleDigest()
		if other := seen[visible]; other != "" && other != split && !e.NoHoldout {
			return "", fmt.Errorf("the task %s has the instruction and the files of one in the %s split; take it out, or pass --no-holdout", t.Name, other)
		}
		seen[visible] = split
		parts = append(parts, t.Name, t.Digest)
		e.taskNames[split] = append(e.taskNames[split], t.Name)
		if split == task.Train {
			for _, step := range t.Steps {
				e.taskPhrases.add(step.Instruction)
			}
		}
	}
	e.taskCounts[split] = len(plan.Chosen())
	e.hidden = slices.Compact(slices.Sorted(slices.Values(plan.Hidden())))
	e.Sandboxes.Backend = plan.Sandboxes.Backend
	e.Builder.Backend, e.Builder.Hide = e.Sandboxes.Backend, e.hidden
	return digest.Of(parts...), nil
}

// loadState returns the state stored in the folder, or fresh if there is none. It refuses a state that cannot be resumed.
func (e *Evolution) loadState(fresh *evolution.State) (*evolution.State, error) {
	stored, err := evolution.Read(e.Out)
	switch {
	case err != nil:
		return nil, err
	case stored == nil && files.Exists(e.path(runsDir)):
		return nil, fmt.Errorf("%s holds the runs of eval; give --out a new folder", e.Out)
	case stored == nil:
		return fresh, nil
	case !e.Resume:
		return nil, fmt.Errorf("%s already holds an evolution; give --out a new folder, or go on with it by --resume", e.Out)
	}
	var changes []error
	for _, what := range slices.Sorted(maps.Keys(fresh.Identity)) {
		// A dry run cannot tell which tasks --skip-unsupported leaves out.
		isUnknown := e.dryRun && e.SkipUnsupported && strings.HasSuffix(what, " split")
		if stored.Identity[what] != fresh.Identity[what] && !isUnknown {
			changes = append(changes, fmt.Errorf("  %s has changed", what))
		}
	}
	if stored.Identity["the seed"] != fresh.Identity["the seed"] {
		changes = append(changes, errors.New("  (to add a candidate, keep the first --from as it was, and give a second)"))
	}
	if stored.Aim != fresh.Aim { // The verdict depends on the aim, which must not be picked once the test has been seen.
		changes = append(changes, errors.New("  --aim or --max-mean-cost has changed"))
	}
	if changes != nil {
		return nil, fmt.Errorf("the evolution in %s cannot be resumed:\n%w\nundo that, or give --out a new folder", e.Out, errors.Join(changes...))
	}
	e.MaxTrials = cmp.Or(e.MaxTrials, stored.MaxTrials) // The limit stays in force if a resume leaves the flag out.
	stored.MaxTrials = e.MaxTrials
	return stored, nil
}

// snapshot returns a copy of the state, for a reader that runs beside the search.
func (e *Evolution) snapshot() *evolution.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state.Clone()
}

// update applies a change to the state under the lock, adds the search time that has passed, saves the state and reports it.
func (e *Evolution) update(change func(*evolution.State)) error {
	defer e.report()
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.state)
	if !e.countedUntil.IsZero() {
		passed := max(e.searchClock().Sub(e.countedUntil), 0).Truncate(time.Millisecond)
		e.state.ElapsedMS += passed.Milliseconds()
		e.countedUntil = e.countedUntil.Add(passed)
	}
	return e.state.Save(e.Out)
}

func (e *Evolution) taskFolders() []string { return []string{e.Tasks, cmp.Or(e.TestTasks, e.Tasks)} }

func (e *Evolution) path(parts ...string) string {
	return filepath.Join(e.Out, filepath.Join(parts...))
}

func (e *Evolution) sourceDir(number int) string { return evolution.SourceDir(e.Out, number) }

func (e *Evolution) moduleFile(number int) string {
	return e.path("candidates", evolution.Label(number), evolution.Label(number)+".wasm")
}

// onceEach returns a function that passes each text to note only the first time, since the checks of the three splits have much in common.
func onceEach(note func(string)) func(string) {
	var told sync.Map
	return func(text string) {
		if _, wasTold := told.LoadOrStore(text, true); !wasTold && note != nil {
			note(text)
		}
	}
}

func (e *Evolution) note(format string, args ...any) {
	if e.Note != nil {
		e.Note(fmt.Sprintf(format, args...))
	}
}
