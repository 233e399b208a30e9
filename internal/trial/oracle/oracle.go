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
	// Scope identifies the grader's settings. Graders with the same Scope share what they learn about whether a task's tests work.
	Scope string
	// Work says whose change sets the grader is given. The default is an agent's.
	Work Work
}

// Work says who made a change set: an agent or, when `tasks check` tests an oracle, the reference solution or nobody.
type Work int

// The values of [Work].
const (
	AgentsWork Work = iota
	SolutionsWork
	NoWork
)

// Full is the reward that a reference solution must reach.
const Full = 1

// An EpisodeRunner runs a task's steps with its reference solution or an idle agent, stores their change sets under dir, and returns
// the last. If tests is not nil, they run in the last episode's fence.
type EpisodeRunner func(ctx context.Context, dir string, tests *InPlace) (workspace.Changes, error)

// A Job is a change set to grade, with one step's tests.
type Job struct {
	Verifier task.Verifier
	// Reward picks, by name, which of the tests' rewards is the score. It is empty unless the task names one.
	Reward string
	// StageTests copies the tests, which TestsDigest identifies, to an empty folder.
	StageTests  func(dst string) error
	TestsDigest string
	// AgentRootFS is the file system in which the changes were made, and TestsRootFS the one in which the tests run.
	AgentRootFS, TestsRootFS *rootfs.RootFS
	Changes                  workspace.Changes
	Sandbox                  sandbox.Config
	// Untouched runs only the task's own set-up, and Solution its reference solution. Each is nil if the task has none that can run.
	Untouched, Solution EpisodeRunner
	// Checked is true if the reference solution has scored in full before. Unscored is true if this step's reward does not count.
	Checked, Unscored bool
	// Instructions and PublicDirs are the text and the folders that the agent was shown. They tell what it was asked to make.
	Instructions string
	PublicDirs   []string
	// IsControl, for a run that checks the tests themselves, fills in [Verdict.Observed] even if they pass. NoteMissing makes bash record
	// the commands that it cannot find, if the tests redirect their errors. Grade sets both.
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
	// Files are the accepted reward files; the first gave the reward. Stray is true if another reward file was there and was ignored.
	Files []string
	Stray bool
	// Reason is set if the tests gave no reward, or not the named one. It never quotes the tests, since harness-writing models read it.
	Reason string
	// LeftBehind names the programs that were still running when the tests ended.
	LeftBehind []string
	// Policy and Limits describe the fence's isolation and its resource limits. They are nil if the fence never started.
	Policy *fence.Policy
	Limits *limit.Report
	// Grader names the machine that ran the tests. It is empty for the local machine.
	Grader string
	// Observed holds the signs of trouble in the tests' run. It is empty after a clean pass, unless [Job.IsControl] is set.
	Observed Observed
}

// Grade runs the task's tests on its public files with the changes applied. Before it returns a low reward, it confirms that the tests
// work. An error is a failure of cavesson, the machine or the tests, never of the work. The verdict then has no reward.
func (g *Grader) Grade(ctx context.Context, job Job) (Verdict, error) {
	job = g.withObservation(job)
	v, err := g.test(ctx, job)
	if v.Policy == nil && errors.As(err, new(NoReward)) { // retry a fence that did not start, or a chance failure would score 0
		v, err = g.test(ctx, job)
	}
	return g.confirm(ctx, job, v, err)
}

// withObservation returns the job with IsControl and NoteMissing set, which decide what is recorded about its run of the tests.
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

// confirm takes the result of a run of the tests, and returns a reward below [Full] only if the tests are known to work. A sign of
// trouble never causes an error by itself: the tests must also fail on the reference solution or the untouched workspace.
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
		if job.Solution == nil && v.Reward >= Full && len(v.Observed.Signs) > 0 { // the tests passed in spite of these signs of trouble
			g.evidenceFor(job, v).markHarmless(v.Observed.Signs)
		}
		isOwnControl := g.Work != AgentsWork && job.Solution != nil // `tasks check` grades the solution itself, so it needs no extra run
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

		// The tests work now, but a transient fault may have cleared since they ran on this work, so grade the work again.
		if err := setLogsAside(job.LogDir, regrades+1); err != nil {
			return v, err
		}
		job.Machine = c.Grader
		v, err = g.test(ctx, job)
	}
}

const maxRegrades = 2

// regradesFor returns how many times to grade low-scoring work again once the tests are shown to work. Without a network and with the
// same programs, no fault can have cleared, and another run would only give flaky work a second chance.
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
