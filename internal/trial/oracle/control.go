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

// These subfolders of [Job.LogDir] hold the logs of controls.
const (
	UntouchedDir = "untouched" // the control that follows tests which gave no reward
	ControlDir   = "control"   // the control that follows a low reward; kept only if it failed, since trials share it
)

// A control is a run of the tests on the reference solution or, if there is none, on the untouched workspace.
type control struct {
	Verdict
	err   error
	ended time.Time
}

// evidence is what this process has learnt about one step's tests, for one state of the host's programs.
type evidence struct {
	lock chan struct{} // a lock that a context can interrupt, held while a control is looked up or run
	last *control      // guarded by lock

	mu             sync.Mutex
	solutionPassed bool
	harmless       map[Sign]bool // the signs that have appeared while the tests were known to work
}

// allEvidence maps a digest to its *evidence. It lasts as long as the process, so that the many runs of an evolution share
// it, while a resumed run starts afresh.
var allEvidence sync.Map

func (g *Grader) evidenceFor(job Job, v Verdict) *evidence {
	key := digest.Of(g.Scope, job.TestsDigest, job.AgentRootFS.Digest(), job.TestsRootFS.Digest(), v.Observed.Host)
	e, _ := allEvidence.LoadOrStore(key, &evidence{lock: make(chan struct{}, 1), harmless: map[Sign]bool{}})
	return e.(*evidence)
}

// noteSolutionPassed records that the reference solution has passed, in spite of these signs.
func (e *evidence) noteSolutionPassed(signs []Sign) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.solutionPassed = true
	for _, sign := range signs {
		e.harmless[sign] = true
	}
}

// markHarmless records signs that the work itself caused, or that came with a pass, so that the next low reward with them
// needs no control. An unreachable host is never harmless, since it may be truly down next time.
func (e *evidence) markHarmless(signs []Sign) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, sign := range signs {
		if sign.Kind != unreachable {
			e.harmless[sign] = true
		}
	}
}

// explains reports whether a low reward can be believed without running a control: the reference solution, if there is one, has
// passed, and each of these signs of trouble is known to be harmless.
func (e *evidence) explains(job Job, signs []Sign) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return (e.solutionPassed || job.Solution == nil) && !slices.ContainsFunc(signs, func(s Sign) bool { return !e.harmless[s] })
}

// passingControl returns a control that ended after the tests that gave v, or nil if none is needed. It returns an error
// if the control fails. Gradings that wait at the same time share one control.
func (g *Grader) passingControl(ctx context.Context, job Job, v Verdict) (*control, error) {
	e := g.evidenceFor(job, v)
	tested := time.Now()
	if e.explains(job, v.Observed.Signs) {
		return nil, nil
	}
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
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

func (g *Grader) runControl(ctx context.Context, job Job) *control {
	c := new(control)
	if job.Solution != nil {
		c.Verdict, c.err = g.testControl(ctx, job, job.Solution, ControlDir)
		c.err = judgeSolution(job, c.Verdict, c.err)
		if c.err == nil {
			g.evidenceFor(job, c.Verdict).noteSolutionPassed(c.Observed.Signs)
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
	case !job.Checked && v.Reward > 0 && len(v.Observed.Signs) == 0: // a task that was never checked may have no better score
		return nil
	}
	cause := ""
	if len(v.Observed.Signs) > 0 {
		cause = ", perhaps because of " + string(v.Observed.Signs[0].Kind)
	}
	return fmt.Errorf("the oracle is broken: the reference solution scores %g here%s; %s", v.Reward, cause, next)
}

// testControl runs the tests once on the changes that play makes, or on none if play is nil. Their logs go to the subfolder logs.
func (g *Grader) testControl(ctx context.Context, job Job, play EpisodeRunner, logs string) (Verdict, error) {
	job.Changes, job.IsControl = workspace.Changes{}, true
	job.LogDir = filepath.Join(job.LogDir, logs)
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
