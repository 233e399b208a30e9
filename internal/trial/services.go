package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// This file has what a trial does for a task whose tests run beside the agent's services.

// SettledGrading returns the grading that the user or the task has asked for, or nil if it is left to the task's check.
func (t *Trial) SettledGrading() task.Gradings {
	switch {
	case t.Sandboxes.Modes.GradeInPlace || t.RootFS.Agent.NeedsLiveGrading():
		return t.Task.Graded(task.BesideServices)
	case t.Task.Grading != "":
		return t.Task.Graded(t.Task.Grading)
	}
	return nil
}

// GuessGrading returns the grading for a task whose reference solution is missing or unchecked. If anything speaks of a service, the
// tests get those that an episode leaves, as they would in Docker. Where they cannot, the task may still be fine in a fresh fence, and
// [Trial.checkMissedServices] keeps a wrong guess from giving a zero.
func (t *Trial) GuessGrading() (task.Gradings, error) {
	if !t.canGradeBeside() {
		return t.Task.Graded(task.Fresh), nil
	}
	speaks, err := t.Task.SpeaksOfServices()
	hasEntrypoint := t.RootFS.Agent.Image != nil && len(t.RootFS.Agent.Image.Entrypoint) > 0
	startsOwn := slices.ContainsFunc(t.Task.Steps, func(s task.Step) bool { return s.EnvironmentHealth != nil || s.Health != nil })
	if speaks || hasEntrypoint || startsOwn {
		return t.Task.Graded(task.BesideIfRunning), err
	}
	return t.Task.Graded(task.Fresh), err
}

// WhyNotBeside returns why tests cannot run beside the agent's services here, with the remedy, or nil if they can.
func (t *Trial) WhyNotBeside() error {
	if t.Executor != nil {
		return errors.New("on a cluster that would send the oracle to the workers; run it on one machine")
	}
	cannotHide := t.whyNotHidden()
	switch {
	case cannotHide == nil:
		return nil
	case !t.Sandboxes.Modes.GradeInPlace:
		return fmt.Errorf("%w, or pass the weaker --grade-in-place", cannotHide)
	}
	return t.checkSharedHosts()
}

func (t *Trial) whyNotHidden() error {
	return fence.CheckTestsBeside(t.Sandboxes.Backend, !t.Sandboxes.Modes.UnguardedReward)
}

// ExposesTests reports whether the tests run in sight of the agent's processes. --grade-in-place allows that where they cannot be hidden.
func (t *Trial) ExposesTests() bool { return t.Sandboxes.Modes.GradeInPlace && t.whyNotHidden() != nil }

// checkSharedHosts returns an error if exposed tests would lack a host, since they have only the agent's network.
func (t *Trial) checkSharedHosts() error {
	for i := range t.Task.Steps {
		step := &t.Task.Steps[i]
		if step.Verifier.Separate != nil {
			continue
		}
		_, granted, err := t.Sandboxes.Modes.GrantedHosts(step)
		if err != nil {
			return err
		}
		agents := t.agentSandbox(step).Hosts
		if t.Sandboxes.Modes.TaskNetwork && step.AgentNetwork.Public { // That covers whatever the task asks for its tests.
			granted = nil
		}
		for _, rule := range slices.Concat(t.Sandboxes.Oracle.Hosts, granted) {
			if !slices.Contains(agents, rule) {
				return fmt.Errorf("here they would have only the agent's network, which lacks %s; open that to the agent too", rule)
			}
		}
	}
	return nil
}

func (t *Trial) canGradeBeside() bool { return t.WhyNotBeside() == nil }

// LeftRunning reports whether the latest episode left a process running.
func (t *Trial) LeftRunning() bool { return t.leftRunning }

// grading returns how the current step is graded.
func (t *Trial) grading() task.Grading {
	if settled := t.SettledGrading(); settled != nil {
		return settled.At(t.stepIndex())
	}
	if t.keepsServices && t.canGradeBeside() {
		return t.Task.Graded(task.BesideIfRunning).At(t.stepIndex())
	}
	return t.Grading.At(t.stepIndex())
}

// playAndTest runs the episode and then the tests in its fence, and keeps their verdict in t.beside for [Trial.grade]. It keeps none
// if the work turns out to need a fresh fence.
func (t *Trial) playAndTest(ctx context.Context, config episode.Config, dir, oracleDir string, order Order) (episode.Outcome, error) {
	if err := t.WhyNotBeside(); err != nil {
		return episode.Outcome{}, err
	}
	tests, err := t.Grader.Beside(t.gradingJob(oracleDir))
	if err != nil {
		return episode.Outcome{}, err
	}
	defer tests.Close()
	timed := &timedTester{Beside: tests, onBegin: t.OnGrading}
	t.addTester(&config, timed)
	outcome, _, err := t.runEpisode(ctx, config, dir, order)
	if err != nil || outcome.Fault != nil || outcome.TooLarge != "" || tests.LeftToFreshFence() {
		return outcome, err
	}
	verdict, testErr := tests.Verdict(ctx, dir)
	if !timed.began.IsZero() {
		t.besideMS = time.Since(timed.began).Milliseconds()
	}
	t.beside = func() (oracle.Verdict, error) { return verdict, testErr }
	return outcome, nil
}

func (t *Trial) addTester(c *episode.Config, tester episode.Tester) {
	c.Tester = tester
	c.Sandbox.Visited = len(t.oracleSandbox().Hosts) > 0 && !t.ExposesTests()
}

// A timedTester notes when the episode ends and the grading begins.
type timedTester struct {
	*oracle.Beside
	onBegin func() // may be nil
	began   time.Time
}

func (t *timedTester) Test(ctx context.Context, f *sandbox.Fence, finalText string, store func() (workspace.Changes, error)) {
	t.began = time.Now()
	if t.onBegin != nil {
		t.onBegin()
	}
	t.Beside.Test(ctx, f, finalText, store)
}
