// Package oracle grades a stored change set with a task's hidden tests, in a fence that nothing else has run in.
package oracle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A Grader grades change sets. It is safe for concurrent use.
type Grader struct {
	Scratch *files.Scratch
	Secrets secret.Set
	// Elsewhere, if set, takes the place of [Grader.Test].
	Elsewhere func(context.Context, Job) (Verdict, error)
	// Scope identifies the terms that it grades on. Graders with one scope share the controls that this process has run.
	Scope string
	// Work says whose work it grades.
	Work Work
}

// Work tells a check of a task, which is itself a control, from a trial.
type Work int

// The kinds of work.
const (
	AgentsWork Work = iota
	SolutionsWork
	NoWork
)

// Full is the reward that a reference solution must reach.
const Full = 1

// A Player stores in dir the changes of a control's episodes. If tests is not nil, they run in the last episode's fence.
type Player func(ctx context.Context, dir string, tests *InPlace) (workspace.Changes, error)

// A Job is a change set to grade, with one step's tests.
type Job struct {
	Verifier task.Verifier
	// Reward names the one that counts, if the task does.
	Reward string
	// StageTests copies the tests, which TestsDigest identifies, to an empty folder.
	StageTests  func(dst string) error
	TestsDigest string
	// AgentSite is where the changes were made, and Site where the tests run.
	AgentSite, Site *rootfs.RootFS
	Changes         workspace.Changes
	Terms           sandbox.Config
	// Untouched plays the task's own set-up, and is nil if there is none. Solution is nil if there is none that can run.
	Untouched, Solution Player
	// Checked is true if the solution has scored in full before. Unscored is true if the reward has no effect.
	Checked, Unscored bool
	// Instructions and PublicDirs are what the agent was shown. They tell what it was asked to make.
	Instructions string
	PublicDirs   []string
	// IsControl has the tests observed even if they pass. NoteMissing has bash record the commands that it cannot
	// find, if the tests redirect their errors.
	IsControl, NoteMissing bool
	// Machine, unless empty, is the [Verdict.Grader] that is to run the tests, if it is still there.
	Machine string
	// RewardFile, if set, is the only one that the tests are known to write. Any other is ignored.
	RewardFile string
	// LogDir gets the tests' output and connections.
	LogDir string

	inPlace bool
}

// A Verdict is a reward, and how the tests ran.
type Verdict struct {
	Reward float64
	// Rewards holds all of them by name, if the tests named any.
	Rewards map[string]float64
	// Files are those that count, of which the first gave the reward. Stray says that another was there, and was ignored.
	Files []string
	Stray bool
	// Reason is empty unless the tests gave no reward, or not the one that counts. It never quotes them, since proposers read it.
	Reason string
	// LeftBehind names the programs that were still running when the tests ended.
	LeftBehind []string
	// Policy and Limits are nil if the fence never started.
	Policy *fence.Policy
	Limits *limit.Report
	// Grader names the machine, if it was another.
	Grader string
	// Observed is empty if the tests passed with no sign of trouble, unless that was a control.
	Observed Observed
}

// Grade runs the task's tests on its public files with the changes applied. An error is our side's failure, or the
// oracle's; the verdict then has no reward.
func (g *Grader) Grade(ctx context.Context, job Job) (Verdict, error) {
	job = g.watch(job)
	v, err := g.test(ctx, job)
	if v.Policy == nil && errors.As(err, new(NoReward)) { // its fence did not start, which chance must not turn into a zero
		v, err = g.test(ctx, job)
	}
	return g.confirm(ctx, job, v, err)
}

// watch sets how closely the tests are observed.
func (g *Grader) watch(job Job) Job {
	job.IsControl, job.NoteMissing = g.Work == SolutionsWork, job.Solution == nil
	return job
}

func (g *Grader) test(ctx context.Context, job Job) (Verdict, error) {
	if g.Elsewhere != nil {
		return g.Elsewhere(ctx, job)
	}
	return g.Test(ctx, job)
}

// Test runs the tests once, here. Its error is a [NoReward] if they started and gave none.
func (g *Grader) Test(ctx context.Context, job Job) (v Verdict, err error) {
	b, err := g.newBench(job)
	if err != nil {
		return v, err
	}
	defer b.Close()
	spec, err := b.prepare(ctx)
	if err != nil {
		return v, fmt.Errorf("preparing the oracle: %w", err)
	}
	f, err := job.Terms.Start(ctx, spec)
	if err != nil {
		return v, blameChanges(ctx, job, err)
	}
	b.Run(ctx, f)
	return b.verdict(f)
}

// confirm takes the outcome of a run of the tests, and returns a reward under [Full] only if the oracle is known to
// work. A sign of trouble never makes an error by itself: a control must fail too.
func (g *Grader) confirm(ctx context.Context, job Job, v Verdict, err error) (Verdict, error) {
	for regrades := 0; ; regrades++ {
		if missing, ok := errors.AsType[NoReward](err); ok {
			v.Reward, v.Rewards, v.Reason = 0, nil, string(missing)+", though they grade the untouched workspace"
			err = g.checkGivesReward(ctx, job, v, missing)
		}
		if err != nil {
			return v, err
		}
		if g.Work == SolutionsWork && v.Reward >= Full {
			g.evidenceFor(job, v).trust(v.Observed.Signs)
		}
		if job.Solution == nil && v.Reward >= Full && len(v.Observed.Signs) > 0 { // the tests can do without what they lacked
			g.evidenceFor(job, v).excuse(v.Observed.Signs)
		}
		if v.Reward >= Full || job.Unscored || g.Work != AgentsWork && job.Solution != nil {
			return v, nil
		}

		var c *control
		if c, err = g.passingControl(ctx, job, v); err != nil || c == nil {
			return v, err
		}
		hostChanged, outage := c.Observed.Host != v.Observed.Host, v.Observed.has(unreachable)
		switch {
		case job.inPlace && (hostChanged || outage):
			return v, errors.New("the tests met a fault that has passed since, and in the agent's fence they cannot run again; run again with --resume")
		case hostChanged && regrades == maxRegrades:
			return v, errors.New("the host's programs kept changing while the tests ran; run again with --resume")
		case job.inPlace || !hostChanged && regrades >= regradesFor(v.Observed):
			g.evidenceFor(job, v).excuse(v.Observed.Signs)
			if outage && v.Reason == "" {
				v.Reason = "the tests failed to reach an allowed host each time that they ran on this work, but not in the controls between"
			}
			return v, nil
		}

		// The fault may have passed between the tests and the control.
		if err := setLogsAside(job.LogDir, regrades+1); err != nil {
			return v, err
		}
		job.Machine = c.Grader
		v, err = g.test(ctx, job)
	}
}

const maxRegrades = 2

// regradesFor returns how often work is graded again beside a passing control. With no network and the same programs,
// nothing can have passed, and another run would only give flaky work a second chance.
func regradesFor(o Observed) int {
	switch {
	case o.has(unreachable):
		return maxRegrades
	case o.Online && len(o.Signs) > 0:
		return 1
	}
	return 0
}

// checkGivesReward asks whether an oracle that gave no reward works at all: code that hangs or kills its tests must not
// turn its zero into an error. It is asked each time, since what it needs may have gone down since the last.
func (g *Grader) checkGivesReward(ctx context.Context, job Job, v Verdict, missing NoReward) error {
	job.Machine, job.inPlace = v.Grader, false
	_, err := g.testControl(ctx, job, job.Untouched, UntouchedDir)
	if errors.As(err, new(NoReward)) {
		return fmt.Errorf("the oracle is broken: even on the untouched workspace, %w; mend tests/test.sh, whose output a run keeps under oracle/", err)
	}
	if err != nil {
		return fmt.Errorf("%s, and the untouched workspace could not be graded: %w", missing, err)
	}
	return nil
}

// setLogsAside keeps the logs of the nth run of the tests from those of the next.
func setLogsAside(dir string, n int) error {
	aside := filepath.Join(dir, fmt.Sprint("run-", n))
	if err := os.MkdirAll(aside, 0o755); err != nil {
		return err
	}
	for _, name := range []string{LogFile, egress.File} {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
