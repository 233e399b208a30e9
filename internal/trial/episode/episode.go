// Package episode runs one agent on one task under one instance of a harness, and turns the task's public files into a
// change set. It never sees an oracle.
package episode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// maxOutput bounds what is kept of each of a command's streams.
const maxOutput = 1 << 20

type episode struct {
	Config
	ctx     context.Context
	end     context.CancelCauseFunc // the first cause decides the outcome
	budget  *budget.Budget
	copy    *rootfs.Copy
	masked  secret.Set // the secrets to keep out of the change set
	fence   *sandbox.Fence
	gateway *gateway.Gateway
	token   string
	hooks   []abi.Hook
	phase   string
	out     string
	early   *error      // how a capture before the guest's work went, if there was one
	meddled atomic.Bool // whether the harness did something that could keep the agent from starting

	stdout, stderr *secret.Log

	mu       sync.Mutex // held while a hook runs, so that the trace has one order
	trace    *trace.Writer
	instance *host.Instance
	firing   abi.Hook
	attempts attempts
}

func newEpisode(c Config, out string) *episode {
	e := &episode{Config: c, token: "cavesson-" + rand.Text(), phase: PhaseWorkspace, out: out}
	e.Secrets = c.Secrets.With(e.token)
	e.stdout, e.stderr = e.Secrets.Log(maxOutput), e.Secrets.Log(maxOutput)
	return e
}

func (e *episode) complete(ctx context.Context) (o Outcome, err error) {
	defer func() { o.Phase = e.phase }()
	dir, err := e.Scratch.Make()
	if err != nil {
		return o, err
	}
	defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
	if e.StandIn != nil {
		e.StandIn.Dir = dir
	}
	if err := e.prepare(ctx, dir); err != nil {
		return o, fmt.Errorf("preparing the workspace: %w", err)
	}
	if err := e.beginTrace(); err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, e.trace.Close()) }()

	e.phase = PhaseFence
	o, err = e.conclude(e.play(ctx))
	if failure := e.machineFailure(o); failure != nil && ctx.Err() == nil {
		o.EndedBy, o.Reason, o.Fault, err = ByError, failure.Error(), nil, failure
	}
	_ = e.trace.Write(trace.Record{Type: trace.TypeEnd, End: &trace.End{By: o.EndedBy, Reason: e.Secrets.Redact(o.Reason), FinalText: o.FinalText}})
	if err = errors.Join(err, e.saveLogs()); err != nil {
		return o, err
	}
	if o.Fault == nil {
		e.phase = PhaseCapture
	}
	if err = e.capture(ctx, o); errors.Is(err, workspace.ErrTooLarge) {
		o.TooLarge, err = err.Error(), nil
	}
	return o, err
}

// machineFailure returns an error if the machine failed the episode, however that seemed to end.
func (e *episode) machineFailure(o Outcome) error {
	if o.Limits == nil {
		return nil
	}
	written, err := os.Open(filepath.Join(e.out, trace.File)) // it holds what every command printed
	if err != nil {
		return err
	}
	defer written.Close()
	return o.Limits.Err(written)
}

func (e *episode) beginTrace() (err error) {
	if e.trace, err = trace.Create(filepath.Join(e.out, trace.File)); err == nil {
		_ = e.trace.Write(trace.Record{Type: trace.TypeHeader, Header: trace.NewHeader(e.Harness)}) // Close reports it
	}
	return err
}

func (e *episode) startHarness() (err error) {
	if e.instance, err = e.Harness.Start(e.effects()); err != nil {
		return fmt.Errorf("starting the harness: %v", err) // not a fault of this episode, so not wrapped
	}
	e.hooks = e.Harness.Manifest().Hooks
	return nil
}

// prepare makes the episode's copy of its site.
func (e *episode) prepare(ctx context.Context, dir string) (err error) {
	if e.copy, err = e.Task.Site.NewCopy(ctx, dir, e.Task.User, e.Task.Before); err != nil {
		return err
	}
	// Only what enters the fence can be in the agent's files. The model's key never does.
	e.masked = secret.Set{}.With(e.Terms.Env.Secrets...).With(e.token)
	if e.Task.Before.Entries == nil {
		if e.masked, err = e.copy.Verify(ctx, e.masked); err != nil {
			return err
		}
	}
	return e.copy.Give()
}

// env returns the variables of the agent and of the harness's commands.
func (e *episode) env() []string { return e.Terms.Env.Under(e.Task.Site.With(e.Task.Env)) }

// play returns why the episode ended, once every process in the fence has.
func (e *episode) play(ctx context.Context) error {
	inputs, err := e.Scratch.Make()
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(inputs) }()
	mounts, err := e.mounts(inputs)
	if err != nil {
		return err
	}
	spec := e.copy.Spec
	spec.Gateway, spec.Self, spec.Files, spec.Mounts = true, true, e.Agent.Planted(), append(mounts, spec.Mounts...)
	if e.fence, err = e.Terms.Start(ctx, spec); err != nil {
		return err
	}
	defer e.fence.Close()
	if e.Harness != nil {
		if err := e.startHarness(); err != nil {
			return err
		}
		defer e.instance.Close()
	} else if e.StandIn != nil {
		e.hooks = e.StandIn.Hooks
	}

	var timed context.Context
	limits := e.Limits
	limits.Starved = e.fence.Starved
	e.budget, timed = budget.New(ctx, limits)
	e.ctx, e.end = context.WithCancelCause(timed)
	e.gateway = e.newGateway()
	e.gateway.Serve(e.fence.Listener())
	e.end(e.work(inputs))
	e.budget.Stop()
	startsAgain := errors.Is(context.Cause(e.ctx), gateway.ErrNeedsResponses)
	if e.Guest != nil && ctx.Err() == nil && !startsAgain { // the gateway still passes on its connections to other hosts
		e.admitGuest(ctx)
	}
	e.fence.Close()
	e.gateway.Close()
	return e.whyEnded(ctx)
}

// Run runs an episode and stores its trace, its agent's logs and its change set in out, an existing folder. An error
// is our side's failure, never the harness's or the agent's; the outcome then still tells what was spent.
func Run(ctx context.Context, c Config, out string) (Outcome, error) {
	if c.canChangeFormat() && c.Model.Health.NeedsResponses() {
		c.Model = c.Model.In(wire.Responses)
	}
	first, err := newEpisode(c, out).complete(ctx)
	if !errors.Is(err, gateway.ErrNeedsResponses) {
		return first, err
	}

	// A conversation cannot change its format, so the episode starts again. What the first start cost is still paid.
	c.Model.Health.NoteNeedsResponses()
	c.Model = c.Model.In(wire.Responses)
	if journal := c.Limits.Journal; journal != nil {
		c.Limits.Journal = func(usage, paid budget.Usage) {
			paid.Add(first.Paid)
			journal(usage, paid)
		}
	}
	for _, name := range []string{trace.File, attemptsDir} {
		if err := os.RemoveAll(filepath.Join(out, name)); err != nil {
			return first, err
		}
	}
	second, err := newEpisode(c, out).complete(ctx)
	second.Paid.Add(first.Paid)
	return second, err
}

// canChangeFormat is true for the built-in agent, which speaks any format. Every other agent has one of its own.
func (c *Config) canChangeFormat() bool { return c.Agent.Name == agent.Builtin.Name }

func (e *episode) newGateway() *gateway.Gateway {
	return gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Token: e.token, Budget: e.budget, Episode: e, Retry: e.Retry,
		Pace: e.Pace, Shared: e.Shared, Steady: e.Agent.WithoutVolatile, CanChangeFormat: e.canChangeFormat(),
		ToolHooks: e.Agent.ToolHooks(), Session: e.Agent.Session(), AgentTools: e.Agent.Tools(),
		Scrub: e.Secrets.Bytes, Proxy: e.fence.Proxy,
	})
}

// whyEnded looks behind the first cause. The agent may have given up, or used its time or its calls on asking again,
// only because the provider is down.
func (e *episode) whyEnded(ctx context.Context) error {
	cause := context.Cause(e.ctx)
	if errors.Is(cause, budget.ErrTime) && e.phase == PhaseFence {
		return setUpFailure("the task's set-up used up the agent's time; raise --timeout, or the task's agent.timeout_sec")
	}
	if errors.As(cause, new(agentExit)) || errors.Is(cause, budget.ErrTime) || errors.Is(cause, budget.ErrCalls) {
		if err := e.gateway.Stalled(ctx); err != nil {
			return err
		}
	}
	return cause
}
