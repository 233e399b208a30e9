// Package oracle grades a stored change set with a task's hidden tests, in a fence that nothing else has run in.
//
// A low reward may be the work's fault or the tests'. To tell which, the grader runs a control: the same tests on the
// reference solution or on the untouched workspace. oracle.go follows one grading, and testrun.go one run of the tests.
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
	// RemoteTest, if set, runs the tests on another machine in place of [Grader.Test].
	RemoteTest func(context.Context, Job) (Verdict, error)
	// Scope identifies the settings that it grades under. Graders with the same scope share the results of their controls.
	Scope string
	// Work says whose work it grades. The default is an agent's.
	Work Work
}

// Work says where a change set comes from. A check of a task grades the solution's work or none, which are controls themselves.
type Work int

// The kinds of work.
const (
	AgentsWork Work = iota
	SolutionsWork
	NoWork
)

// Full is the reward that a reference solution must reach.
const Full = 1

// A EpisodeRunner runs the episodes of a control, stores their change sets under dir, and returns the last. If tests is not nil,
// they run in the last episode's fence.
type EpisodeRunner func(ctx context.Context, dir string, tests *InPlace) (workspace.Changes, error)

// A Job is a change set to grade, with one step's tests.
type Job struct {
	Verifier task.Verifier
	// Reward names the reward that counts. It is empty unless the task names one.
	Reward string
	// StageTests copies the tests, which TestsDigest identifies, to an empty folder.
	StageTests  func(dst string) error
	TestsDigest string
	// AgentRootFS is the file system in which the changes were made, and TestsRootFS the one in which the tests run.
	AgentRootFS, TestsRootFS *rootfs.RootFS
	Changes                  workspace.Changes
	Sandbox                  sandbox.Config
	// Untouched plays only the task's own set-up, and is nil if there is none. Solution plays the reference solution, and
	// is nil if the task has none that can run.
	Untouched, Solution EpisodeRunner
	// Checked is true if the solution has scored in full before. Unscored is true if this step's reward has no effect on the trial's.
	Checked, Unscored bool
	// Instructions and PublicDirs are what the agent was shown. They tell what it was asked to make.
	Instructions string
	PublicDirs   []string
	// IsControl fills in [Verdict.Observed] even if the tests pass. NoteMissing makes bash record the commands that it
	// cannot find, if the tests redirect their errors. Grade sets both.
	IsControl, NoteMissing bool
	// Machine, unless empty, is the [Verdict.Grader] that should run the tests, if that machine is still available.
	Machine string
	// RewardFile, if set, is the only reward file that the tests are known to write. Any other is ignored.
	RewardFile string
	// LogDir is the folder for the tests' output and the list of their connections.
	LogDir string

	inPlace bool
}

// A Verdict is a reward, and how the tests ran.
type Verdict struct {
	Reward float64
	// Rewards holds every reward by name, if the tests wrote reward.json.
	Rewards map[string]float64
	// Files are the reward files that count; the first gave the reward. Stray is true if another one was there and was ignored.
	Files []string
	Stray bool
	// Reason is set if the tests gave no reward, or not the one that counts. It never quotes the tests, since proposers read it.
	Reason string
	// LeftBehind names the programs that were still running when the tests ended.
	LeftBehind []string
	// Policy and Limits are nil if the fence never started.
	Policy *fence.Policy
	Limits *limit.Report
	// Grader names the machine that ran the tests. It is empty for this one.
	Grader string
	// Observed is empty if the tests passed with no sign of trouble, except in a control.
	Observed Observed
}

// Grade runs the task's tests on its public files with the changes applied, and confirms a low reward with a control. An
// error is a failure of cavesson, the machine or the tests, never of the work. The verdict then has no reward.
func (g *Grader) Grade(ctx context.Context, job Job) (Verdict, error) {
	job = g.withObservation(job)
	v, err := g.test(ctx, job)
	if v.Policy == nil && errors.As(err, new(NoReward)) { // the fence did not start; a chance failure must not become a zero
		v, err = g.test(ctx, job)
	}
	return g.confirm(ctx, job, v, err)
}

// withObservation returns the job with the fields set that say how closely its tests are observed.
func (g *Grader) withObservation(job Job) Job {
	job.IsControl, job.NoteMissing = g.Work == SolutionsWork, job.Solution == nil
	return job
}

func (g *Grader) test(ctx context.Context, job Job) (Verdict, error) {
	if g.RemoteTest != nil {
		return g.RemoteTest(ctx, job)
	}
	return g.Test(ctx, job)
}

// confirm takes the result of a run of the tests, and returns a reward below [Full] only if the oracle is known to work. A
// sign of trouble never causes an error by itself: a control must fail too.
func (g *Grader) confirm(ctx context.Context, job Job, v Verdict, err error) (Verdict, error) {
	for regrades := 0; ; regrades++ {
		if missing, ok := errors.AsType[NoReward](err); ok {
			v.Reward, v.Rewards = 0, nil
			v.Reason = string(missing) + ", though they grade the untouched workspace"
			err = g.checkGivesReward(ctx, job, v, missing)
		}
		if err != nil {
			return v, err
		}
		if g.Work == SolutionsWork && v.Reward >= Full {
			g.evidenceFor(job, v).noteSolutionPassed(v.Observed.Signs)
		}
		if job.Solution == nil && v.Reward >= Full && len(v.Observed.Signs) > 0 { // the tests passed in spite of these signs
			g.evidenceFor(job, v).markHarmless(v.Observed.Signs)
		}
		isOwnControl := g.Work != AgentsWork && job.Solution != nil // a check of the task, which grades the solution anyway
		if v.Reward >= Full || job.Unscored || isOwnControl {
			return v, nil
		}

		var c *control
		if c, err = g.passingControl(ctx, job, v); err != nil || c == nil {
			return v, err
		}
		hostChanged, outage := c.Observed.Host != v.Observed.Host, v.Observed.has(unreachable)
		switch {
		case job.inPlace && (hostChanged || outage):
			return v, errors.New("the tests met a fault that has passed since, and in the agent's fence they cannot run again; " +
				"run again with --resume")
		case hostChanged && regrades == maxRegrades:
			return v, errors.New("the host's programs kept changing while the tests ran; run again with --resume")
		case job.inPlace || !hostChanged && regrades >= regradesFor(v.Observed): // the low reward stands
			g.evidenceFor(job, v).markHarmless(v.Observed.Signs)
			if outage && v.Reason == "" {
				v.Reason = "the tests failed to reach an allowed host each time that they ran on this work, but not in the controls between"
			}
			return v, nil
		}

		// The control passed, but a fault may have cleared between the tests and the control, so grade the work again.
		if err := setLogsAside(job.LogDir, regrades+1); err != nil {
			return v, err
		}
		job.Machine = c.Grader
		v, err = g.test(ctx, job)
	}
}

const maxRegrades = 2

// regradesFor returns how often to grade work again after a control has passed. Without a network and with the same
// programs, no fault can have cleared, and another run would only give flaky work a second chance.
func regradesFor(o Observed) int {
	switch {
	case o.has(unreachable):
		return maxRegrades
	case o.Online && len(o.Signs) > 0:
		return 1
	}
	return 0
}

// checkGivesReward returns an error if tests that gave no reward give none on the untouched workspace either. Otherwise the work
// hung or killed them, and scores 0. The answer is never cached, since something that the tests need may have gone down.
func (g *Grader) checkGivesReward(ctx context.Context, job Job, v Verdict, missing NoReward) error {
	job.Machine, job.inPlace = v.Grader, false
	_, err := g.testControl(ctx, job, job.Untouched, UntouchedDir)
	if errors.As(err, new(NoReward)) {
		return fmt.Errorf("the oracle is broken: even on the untouched workspace, %w; "+
			"mend tests/test.sh, whose output a run keeps under oracle/", err)
	}
	if err != nil {
		return fmt.Errorf("%s, and the untouched workspace could not be graded: %w", missing, err)
	}
	return nil
}

// setLogsAside moves the logs of the nth run of the tests into a subfolder, so that the next run does not overwrite them.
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
