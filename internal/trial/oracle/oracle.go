// Package oracle grades a stored change set with a task's hidden tests, in a fence that nothing else has run in.
package oracle

import (
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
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
