package trial

import (
	"context"

	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// An Executor runs episodes and tests on other machines. It is safe for concurrent use.
type Executor interface {
	// Play does what [episode.Run] does, on a worker.
	Play(ctx context.Context, c episode.Config, out string, o Order) (episode.Outcome, Machine, error)
	// Grades reports whether any machine may see oracles. Only then is Test called, or Play given an [Order] with Trusted set.
	Grades() bool
	// Test does what [oracle.Grader.Test] does, on a machine that may see oracles.
	Test(context.Context, oracle.Job) (oracle.Verdict, error)
	// Slots returns how many episodes the executor can run at once with its current workers.
	Slots() int
}

// An Order is what an executor needs beside an episode's config.
type Order struct {
	// Key identifies the episode, even across a resume. Resumed is true if a worker may still be running it from before the resume.
	Key     string
	Resumed bool
	// Trusted is true if the episode is part of grading. It may hold a reference solution, so only a grading machine may run it.
	Trusted bool

	// Harness is the episode's harness with its bytes, or nil.
	Harness *build.Harness
	Engine  string
	// Main is the run's first model. A worker's --base-url is for that model's provider.
	Main *model.Model

	// Started, if set, is called once a machine has accepted the episode, and before any model call.
	Started func() error
}

// A Machine is where an episode ran.
type Machine struct {
	// Name is the worker's name. It is empty for the local machine.
	Name  string
	Probe Probe
	// Agent and Cavesson are the digests of the agent's program and of the cavesson binary on the machine.
	Agent, Cavesson string
}

// runEpisode runs an episode on a worker. It runs it here if there is no Executor, or if o is Trusted and no worker may grade.
func (t *Trial) runEpisode(ctx context.Context, c episode.Config, out string, o Order) (episode.Outcome, Machine, error) {
	if t.Executor != nil && (!o.Trusted || t.Executor.Grades()) {
		return t.Executor.Play(ctx, c, out, o)
	}
	if o.Started != nil {
		if err := o.Started(); err != nil {
			return episode.Outcome{}, Machine{}, err
		}
	}
	outcome, err := episode.Run(ctx, c, out)
	return outcome, Machine{}, err
}
