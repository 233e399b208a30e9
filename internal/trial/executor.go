package trial

import (
	"context"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// An Executor does the two halves of trials on other machines. It is safe for concurrent use.
type Executor interface {
	// Play is [episode.Run].
	Play(ctx context.Context, c episode.Config, out string, o Order) (episode.Outcome, Machine, error)
	// Grades reports whether it has machines that may see oracles. Only then is Test called, or an order trusted.
	Grades() bool
	// Test is [oracle.Grader.Test].
	Test(context.Context, oracle.Job) (oracle.Verdict, error)
	// Slots counts the episodes that it can run at once, just now.
	Slots() int
}

// An Order is what an executor needs beside an episode's config.
type Order struct {
	// Key is the same whenever a run is resumed. Resumed says that a worker may still be at it.
	Key     string
	Resumed bool
	// Trusted says that the episode is part of grading, and may hold a solution.
	Trusted bool

	Wasm   []byte
	Engine string
	// Main is the run's first model, whose provider a base URL moves.
	Main *model.Model
	// Replies, unless empty, is the folder of shared replies, and Scope identifies the episodes that share.
	Replies, Scope string

	// Started, if set, is called once a machine has taken the episode on, and before it spends.
	Started func() error
}

// A Machine is where an episode ran. The zero value is this one.
type Machine struct {
	Name  string
	Probe Probe
	// Agent and Cavesson are digests.
	Agent, Cavesson string
}

func (t *Trial) run(ctx context.Context, c episode.Config, out string, o Order) (episode.Outcome, Machine, error) {
	if t.Executor != nil && (!o.Trusted || t.Executor.Grades()) {
		return t.Executor.Play(ctx, c, out, o)
	} else if o.Started != nil {
		if err := o.Started(); err != nil {
			return episode.Outcome{}, Machine{}, err
		}
	}
	outcome, err := episode.Run(ctx, c, out)
	return outcome, Machine{}, err
}

func (t *Trial) ranOn(m Machine) {
	if m.Name != "" {
		t.Result.Worker, t.Receipt.Probe, t.Receipt.Digests.Agent, t.Receipt.Digests.Cavesson = m.Name, m.Probe, m.Agent, m.Cavesson
	}
}
