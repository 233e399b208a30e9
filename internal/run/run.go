// Package run plans a set of trials and runs them. [NewPlan] makes the checks that precede any trial (the preflight), [Plan.Create]
// locks the run's folder, and [Run.Execute] runs the trials.
package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A Run is a [Plan] whose folder is locked for writing, together with the results so far.
type Run struct {
	plan         *Plan
	folder       *runfolder.Writer
	scratch      *files.Scratch
	grader       *oracle.Grader
	gradingSlots chan struct{}
	account      *budget.Account
	pace         *gateway.RateCounter
	settings     string            // see [Run.digestSettings]
	memories     map[string]string // the output of learn hooks, by its digest
	// lastChances holds the trials whose next failure is their zero. It changes only while no trial runs.
	lastChances map[cell]*suspect

	// Only the goroutine that calls Execute may use the fields below.
	rewards       map[cell]float64  // the reward of each trial that has one
	failed        map[cell]*try     // the latest error of each trial that this process has tried
	earlierTries  map[cell]int      // how often earlier processes tried each trial that they left in error
	leftOnWorkers map[cell]bool     // the trials that a killed coordinator had under way, which workers may still be running
	modelsDown    map[string]string // for each model that is currently unreachable, the first error
	firstRefused  map[string]string // for each model that has never answered, the first harness whose trial it failed
	summary       *Summary
	throttle      throttle
}

// Create creates the run's folder, or recovers the earlier run in it for a resume. The caller closes the run.
func (p *Plan) Create() (_ *Run, err error) {
	r := &Run{
		plan: p, gradingSlots: make(chan struct{}, min(p.Jobs, 1<<20)), pace: new(gateway.RateCounter), memories: map[string]string{},
		rewards: map[cell]float64{}, failed: map[cell]*try{}, earlierTries: map[cell]int{}, modelsDown: map[string]string{},
		firstRefused: map[string]string{}, lastChances: map[cell]*suspect{}, leftOnWorkers: map[cell]bool{},
		summary: newSummary(p), throttle: throttle{most: p.Jobs, now: p.Jobs},
	}
	if r.scratch, err = files.NewScratch(); err != nil {
		return nil, err
	}
	if r.folder, err = p.takeFolder(); err != nil {
		return nil, errors.Join(err, r.scratch.Close())
	}
	r.grader = p.newGrader(r.scratch)
	if err := inOrder(r.digestSettings, r.recover, r.openAccount, r.keepModules); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	p.loadAnswers()
	return r, nil
}

// openAccount starts the count for --max-cost from what has been paid already.
func (r *Run) openAccount() error {
	if pool := r.plan.Pool; pool != nil {
		r.account = budget.AccountIn(pool.Book, r.plan.MaxCost)
		return nil
	}
	paid, err := r.folder.TotalPaid()
	if err != nil {
		return err
	}
	spent, known := paid.Cost()
	if !known && r.plan.MaxCost > 0 {
		return errors.New("--max-cost cannot hold, since the cost of the earlier trials is unknown; resume without it")
	}
	r.account = budget.NewAccount(r.plan.MaxCost, spent)
	return nil
}

// Done returns how many trials already had a reward when the run was resumed.
func (r *Run) Done() int { return r.summary.Resumed }

// Close closes the ledger and removes what the trials left outside the run's folder.
func (r *Run) Close() error { return errors.Join(r.folder.Close(), r.scratch.Close()) }

// Execute runs the trials that are missing or in error, and calls done as each is recorded. A failed trial is only a result. Execute
// returns an error if the run is interrupted or cannot be recorded, along with a summary of the trials so far. No trial starts once
// --max-cost is reached, or while a model is down.
func (r *Run) Execute(ctx context.Context, done func(*trial.Result)) (*Summary, error) {
	course, err := r.learnAndRun(ctx, done)
	ledgerErr := r.finishSummary(course)
	if err != nil {
		return r.summary, err
	}
	if ctx.Err() != nil {
		return r.summary, context.Cause(ctx)
	}
	return r.summary, errors.Join(ledgerErr, r.dropStores())
}

// learnAndRun prepares the candidates' memories, and then runs the trials. With --race, it returns how far the race got.
func (r *Run) learnAndRun(ctx context.Context, done func(*trial.Result)) (*runfolder.Course, error) {
	err := r.settleMemories(ctx)
	if errors.Is(err, budget.ErrRunCost) { // the summary reports that --max-cost was reached
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if r.plan.Race {
		return r.race(ctx, done)
	}
	if _, err := r.runCells(ctx, r.fewestTriesFirst(), done); err != nil {
		return nil, err
	}
	return nil, r.settleErrors(ctx, r.failedByStart())
}

func (r *Run) failedByStart() []cell {
	return slices.SortedFunc(maps.Keys(r.failed), func(a, b cell) int { return r.failed[a].StartedAt.Compare(r.failed[b].StartedAt) })
}

// finishSummary adds what is known only at the end: the trials that stayed in error, why the run stopped, and the spend.
func (r *Run) finishSummary(course *runfolder.Course) (err error) {
	for _, c := range r.failedByStart() {
		r.summary.add(c, r.failed[c].Result)
	}
	r.summary.addRace(course)
	for _, model := range slices.Sorted(maps.Keys(r.modelsDown)) {
		r.summary.Stopped = cmp.Or(r.summary.Stopped, r.modelsDown[model])
	}
	r.summary.MaxCostReached = r.account.LimitReached()
	r.summary.Paid, err = r.folder.TotalPaid()
	return err
}
