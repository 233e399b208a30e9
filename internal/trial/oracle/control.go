package oracle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// These folders, beside the logs of a trial's tests, hold those of other runs of them.
const (
	UntouchedDir = "untouched" // after the tests gave no reward
	ControlDir   = "control"   // kept only if it failed, since any of a task's trials may have run it
)

// A control is a run of the tests on the reference solution, or with none on the untouched workspace.
type control struct {
	Verdict
	err   error
	ended time.Time
}

// evidence is what this process knows of one step's tests, in one state of the host.
type evidence struct {
	turn chan struct{} // holds a token while a control is looked up or run
	last *control      // guarded by turn

	mu       sync.Mutex
	trusted  bool          // a solution has passed
	harmless map[Sign]bool // signs that sound tests have shown
}

// allEvidence lasts as long as the process: an evolution's many runs share it, and a resumed run has none.
var allEvidence sync.Map

func (g *Grader) evidenceFor(job Job, v Verdict) *evidence {
	key := digest.Of(g.Scope, job.TestsDigest, job.AgentSite.Digest(), job.Site.Digest(), v.Observed.Host)
	e, _ := allEvidence.LoadOrStore(key, &evidence{turn: make(chan struct{}, 1), harmless: map[Sign]bool{}})
	return e.(*evidence)
}

// trust notes that the solution has passed, in spite of these signs.
func (e *evidence) trust(signs []Sign) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.trusted = true
	for _, sign := range signs {
		e.harmless[sign] = true
	}
}

// excuse notes signs that were the work's own doing, or that came with a pass, so that the next zero with them needs
// no control. A host that cannot be reached may be down next time.
func (e *evidence) excuse(signs []Sign) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, sign := range signs {
		if sign.Kind != unreachable {
			e.harmless[sign] = true
		}
	}
}

// covers reports whether a zero with these signs needs no control.
func (e *evidence) covers(job Job, signs []Sign) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return (e.trusted || job.Solution == nil) && !slices.ContainsFunc(signs, func(s Sign) bool { return !e.harmless[s] })
}

// passingControl returns a control that ended after the tests that gave v, or nil if none is needed. The error is for
// one that failed. Zeros that wait at the same time share one.
func (g *Grader) passingControl(ctx context.Context, job Job, v Verdict) (*control, error) {
	e, tested := g.evidenceFor(job, v), time.Now()
	if e.covers(job, v.Observed.Signs) {
		return nil, nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if e.last == nil || e.last.ended.Before(tested) {
		job.Machine = v.Grader
		c := g.runControl(ctx, job)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		e.last = c
	}
	if e.last.err != nil {
		return nil, e.last.err
	}
	if job.Solution == nil && e.last.Reward < Full {
		if err := g.judgeUntouched(job, v.Observed, e.last.Observed); err != nil {
			return nil, err
		}
	}
	return e.last, os.RemoveAll(filepath.Join(job.LogDir, ControlDir))
}

// judgeUntouched returns an error if the tests lack something that no work could give them.
func (g *Grader) judgeUntouched(job Job, work, untouched Observed) error {
	needs, err := g.ownNeeds(job, work, untouched)
	if err != nil || len(needs) == 0 {
		return err
	}
	kind := needs[0].Kind
	return fmt.Errorf("the oracle is broken: whatever the work, the tests meet %s; %s. "+
		"If that is the agent's job, or the tests can pass in spite of it, add a solution/solve.sh to show so", kind, remedies[kind])
}

var remedies = map[SignKind]string{
	missingProgram: "install it on this machine, or give the task an image that has it",
	refusedLocally: "have the tests start that server, or open the host's with --oracle-allow-host",
	blocked:        "open it with --network task or --oracle-allow-host",
	unreachable:    "try again once that host answers",
}

func (g *Grader) runControl(ctx context.Context, job Job) *control {
	c := new(control)
	if job.Solution != nil {
		c.Verdict, c.err = g.testControl(ctx, job, job.Solution, ControlDir)
		c.err = judgeSolution(job, c.Verdict, c.err)
		if c.err == nil {
			g.evidenceFor(job, c.Verdict).trust(c.Observed.Signs)
		}
	} else {
		c.Verdict, c.err = g.testControl(ctx, job, job.Untouched, ControlDir)
		if errors.As(c.err, new(NoReward)) { // tests may well give up when there is no work at all
			c.err = nil
		}
	}
	c.ended = time.Now()
	return c
}

// judgeSolution returns an error unless the solution's verdict shows that the tests work.
func judgeSolution(job Job, v Verdict, err error) error {
	const next = "`cavesson tasks check` shows why. Once that is mended, --resume grades the work again"
	switch {
	case errors.As(err, new(NoReward)):
		return fmt.Errorf("the oracle is broken: even on the reference solution, %w; %s", err, next)
	case err != nil:
		return fmt.Errorf("the reference solution could not be graded, so nothing shows that the tests work: %w", err)
	case v.Reward >= Full:
		return nil
	case !job.Checked && v.Reward > 0 && len(v.Observed.Signs) == 0: // with --skip-task-check, that may be the best there is
		return nil
	}
	cause := ""
	if len(v.Observed.Signs) > 0 {
		cause = ", perhaps because of " + string(v.Observed.Signs[0].Kind)
	}
	return fmt.Errorf("the oracle is broken: the reference solution scores %g here%s; %s", v.Reward, cause, next)
}

// testControl runs the tests once on what play leaves, or on no changes if that is nil. Their logs go to a subfolder.
func (g *Grader) testControl(ctx context.Context, job Job, play Player, logs string) (Verdict, error) {
	job.Changes, job.LogDir, job.IsControl = workspace.Changes{}, filepath.Join(job.LogDir, logs), true
	if play == nil {
		job.inPlace = false
		return g.test(ctx, job)
	}
	dir, err := g.Scratch.Make()
	if err != nil {
		return Verdict{}, err
	}
	defer func() { _ = files.RemoveAll(dir) }()
	var tests *InPlace
	if job.inPlace {
		if tests, err = g.newInPlace(job); err != nil {
			return Verdict{}, err
		}
		defer tests.Close()
	}
	if job.Changes, err = play(ctx, dir, tests); err != nil {
		return Verdict{}, err
	}
	if tests != nil {
		return tests.unconfirmed(ctx)
	}
	return g.test(ctx, job)
}
