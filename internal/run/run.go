package run

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/replycache"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A Run is a plan with its folder.
type Run struct {
	plan     *Plan
	folder   *runfolder.Writer
	scratch  *files.Scratch
	grader   *oracle.Grader
	grading  chan struct{} // holds a token for each trial that is being graded here
	account  *budget.Account
	pace     *gateway.Pace
	replies  *replycache.Cache // nil unless they are shared
	memories map[string]string // by digest

	// These belong to the goroutine that calls Execute.
	rewards  map[cell]float64       // of the trials that count
	failed   map[cell]*trial.Result // the latest error of each trial that this process has tried
	tried    map[cell]int           // how often earlier processes tried each trial that they left in error
	down     map[string]string      // why each model that a trial has found down, and none since working, is so
	summary  *Summary
	throttle throttle
}

// Create makes the run's folder, or takes up the run in it. The caller closes the run.
func (p *Plan) Create() (_ *Run, err error) {
	r := &Run{plan: p, pace: new(gateway.Pace), memories: map[string]string{}, rewards: map[cell]float64{}, failed: map[cell]*trial.Result{},
		tried: map[cell]int{}, down: map[string]string{}, summary: newSummary(p), throttle: throttle{most: p.Jobs, now: p.Jobs}}
	if r.scratch, err = files.NewScratch(); err != nil {
		return nil, err
	}
	if r.folder, err = p.takeFolder(); err != nil {
		return nil, errors.Join(err, r.scratch.Close())
	}
	if r.grader, r.grading = p.newGrader(r.scratch), make(chan struct{}, min(p.Jobs, 1<<20)); p.ShareReplies {
		r.replies = replycache.New(filepath.Join(p.top(), runfolder.RepliesDir))
	}
	if p.earlier != nil {
		err = r.recover()
	}
	if err == nil {
		err = r.openAccount()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	p.recallAnswers()
	return r, nil
}

func (r *Run) openAccount() error {
	if pool := r.plan.Pool; pool != nil {
		r.account = budget.AccountIn(pool.Book, r.plan.MaxCost)
		return nil
	}
	paid, err := r.folder.TotalPaid()
	spent, known := paid.Cost()
	if r.account = budget.NewAccount(r.plan.MaxCost, spent); !known && r.plan.MaxCost > 0 {
		return cmp.Or(err, errUnknownSpend)
	}
	return err
}

// Done counts the trials that need not run again.
func (r *Run) Done() int { return r.summary.Resumed }

// Close closes the ledger and removes what the trials left outside the run's folder.
func (r *Run) Close() error { return errors.Join(r.folder.Close(), r.scratch.Close()) }

// Execute runs the trials that are missing or in error, and tells done of each as it is recorded. A trial that fails is a
// result; the error is for a run that was interrupted or cannot be recorded, and the summary then covers what was. No
// trial starts once the limit on cost is reached, or while a model is down.
func (r *Run) Execute(ctx context.Context, done func(*trial.Result)) (_ *Summary, err error) {
	var course *runfolder.Course
	switch err = r.freezeMemories(ctx); {
	case errors.Is(err, budget.ErrRunCost): // the summary says so
		err = nil
	case err != nil:
	case r.plan.Race:
		course, err = r.race(ctx, done)
	default:
		_, err = r.play(ctx, r.fewestTriesFirst(), done)
	}
	for _, c := range slices.SortedFunc(maps.Keys(r.failed), func(a, b cell) int { return r.failed[a].StartedAt.Compare(r.failed[b].StartedAt) }) {
		r.summary.add(c, r.failed[c])
	}
	r.summary.raced(course)
	for _, model := range slices.Sorted(maps.Keys(r.down)) {
		r.summary.Stopped = cmp.Or(r.summary.Stopped, r.down[model])
	}
	paid, unread := r.folder.TotalPaid()
	r.summary.Paid, r.summary.MaxCostReached = paid, r.account.Reached()
	return r.summary, cmp.Or(err, context.Cause(ctx), unread)
}

// fewestTriesFirst puts the trials that were left in error last, so that one which stops the run cannot block the others.
func (r *Run) fewestTriesFirst() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		var again []cell
		for c := range r.plan.cells() {
			if r.tried[c] > 0 {
				again = append(again, c)
			} else if !yield(c) {
				return
			}
		}
		slices.SortStableFunc(again, func(a, b cell) int { return r.tried[a] - r.tried[b] })
		slices.Values(again)(yield)
	}
}

type finished struct {
	cell
	result *trial.Result
	err    error
}

// room returns how many trials may be under way. Workers need some waiting, and more if each takes a task's candidates together.
func (r *Run) room() int {
	p := r.plan
	if p.Executor == nil {
		return r.throttle.now
	}
	const most = 50_000
	each := 2
	if p.ShareReplies {
		each += len(p.candidates) - 1
	}
	return min(p.Executor.Slots()*each+p.Jobs, most)
}

// play runs the cells that have no reward yet, in order and several at once. It reports whether it got through them.
func (r *Run) play(ctx context.Context, cells iter.Seq[cell], done func(*trial.Result)) (whole bool, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	results, running := make(chan finished), 0
	var look <-chan time.Time // for workers that have joined
	if r.plan.Executor != nil {
		look = time.Tick(100 * time.Millisecond)
	}
	skipped := false
	await := func() {
		var f finished
		select {
		case f = <-results:
		case <-look:
			return
		}
		running--
		r.throttle.adjust(r.pace.Limited())
		if f.err != nil {
			err = cmp.Or(err, f.err)
			stop(f.err)
			return
		} else if f.result == nil {
			skipped = true
			return
		}
		if r.failed[f.cell] = f.result; f.result.Reward != nil {
			delete(r.failed, f.cell)
			r.rewards[f.cell] = *f.result.Reward
			r.summary.add(f.cell, f.result)
		}
		r.watchModel(f.result)
		done(f.result)
	}
	whole = true
	for c := range cells {
		if _, counts := r.rewards[c]; counts {
			continue
		}
		for running >= r.room() || running > 0 && len(r.down) > 0 { // a trial under way may yet show that the model works
			await()
		}
		whole = ctx.Err() == nil && !r.account.Reached() && len(r.down) == 0
		if !whole {
			break
		}
		running++
		go func() {
			result, err := r.runTrial(ctx, c)
			results <- finished{c, result, err}
		}()
	}
	for running > 0 {
		await()
	}
	return whole && !skipped && ctx.Err() == nil, err
}

// watchModel takes in what a trial has shown of its model.
func (r *Run) watchModel(result *trial.Result) {
	switch {
	case result.ModelIsDown:
		r.down[result.Model] = cmp.Or(r.down[result.Model], result.Reason)
	case result.Status != trial.Error && result.Usage.ModelCalls > result.Usage.SharedCalls:
		delete(r.down, result.Model)
		r.plan.noteAnswer(result.Model)
	}
	r.plan.rememberAnswers()
}
