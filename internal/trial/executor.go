package trial

import (
	"context"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// An Executor runs episodes and tests on other machines. It is safe for concurrent use.
type Executor interface {
	// Play does what [episode.Run] does, on a worker.
	Play(ctx context.Context, c episode.Config, out string, o Order) (episode.Outcome, Machine, error)
	// Grades reports whether it has machines that may see oracles. Only then is Test called, or an order trusted.
	Grades() bool
	// Test does what [oracle.Grader.Test] does, on a grader.
	Test(context.Context, oracle.Job) (oracle.Verdict, error)
	// Slots counts the episodes that it can run at once, just now.
	Slots() int
}

// An Order is what an executor needs beside an episode's config.
type Order struct {
	// Key identifies the episode, also after a resume. Resumed says that a worker may still be running it from before.
	Key     string
	Resumed bool
	// Trusted says that the episode is part of grading, and may hold a solution.
	Trusted bool

	Wasm   []byte
	Engine string
	// Main is the run's first model. A worker's --base-url is for that model's provider.
	Main *model.Model
	// Replies, unless empty, is the folder of shared replies, and Scope identifies the episodes that share.
	Replies, Scope string

	// Started, if set, is called once a machine has taken the episode on, and before it spends.
	Started func() error
}

// A Machine is where an episode ran.
type Machine struct {
	// Name is a worker's. It is empty for this machine.
	Name  string
	Probe Probe
	// Agent and Cavesson are the digests of the machine's copies of those programs.
	Agent, Cavesson string
}

// runEpisode runs an episode on a worker, or here if there is none that may see it.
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
