// Package episode runs one agent on one task under one instance of a harness, and stores the agent's work as a change set. It
// never sees an oracle. episode.go follows an episode from start to end, and ending.go decides what ended it.
package episode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/containers"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// maxOutput bounds the bytes that are kept of each of a command's output streams.
const maxOutput = 1 << 20

// An episode holds the state of one run of the agent. It implements [gateway.Episode].
type episode struct {
	Config
	scope        // of the episode itself
	out   string // the folder for the trace, the logs and the change set
	token string // what the agent is given in place of the provider's key
	phase string
	// ownInstruction is the instruction as the task has it, without the text that a harness added for an inner episode.
	ownInstruction string

	outerCtx     context.Context // the caller's, which outlasts the episode
	root         *rootfs.Copy    // the episode's own copy of the task's file system
	fenceSecrets secret.Set      // the secrets that enter the fence, which are masked in the change set
	fence        *sandbox.Fence
	containers   *containers.Group
	hooks        []abi.Hook  // the hooks that the harness has
	earlyCapture *error      // the result of storing the change set before tests ran in the fence; nil if no tests ran there
	leftRunning  bool        // see [Outcome.LeftRunning]
	harnessActed atomic.Bool // whether the harness did something that could keep the agent from starting
	agentStarted atomic.Bool
	sharing      sharing

	stdout, stderr *secret.Log

	visit func(inputs string) error // if set, it takes the place of runAgent; see [Visit]

	mu        sync.Mutex // held while a hook runs, so that each hook's records stay together in the trace
	trace     *trace.Writer
	acts      acts
	attempts  attempts
	subAgents subAgents
	room      *room
}

// A scope is an agent with its instance of the harness, and what the two may spend. An episode has one, and so has each sub-agent that
// its harness runs.
type scope struct {
	isSubAgent bool
	ctx        context.Context
	end        context.CancelCauseFunc // ends ctx; the first call's cause decides the outcome
	budget     *budget.Budget
	gateway    *gateway.Gateway
	instance   *host.Instance
	firing     abi.Hook      // the hook that is running
	turn       uint32        // that hook's turn
	inEffects  time.Duration // how long that hook has spent in effects
}

// Run runs an episode, and stores its trace, its agent's logs and its change set in out, an existing folder. An error is a
// failure of cavesson, the machine or the provider, never of the harness or the agent. The outcome then still shows the spend.
func Run(ctx context.Context, c Config, out string) (Outcome, error) {
	var course *branch.Course
	if c.Source != "" {
		var err error
		if course, err = branch.Match(ctx, c.Source, c.Candidate()); err != nil {
			return Outcome{}, fmt.Errorf("reading the episode to follow: %w", err)
		}
	}
	var paid budget.Usage // by the starts that were given up
	var switched, fromScratch bool
	misses := new(branch.Misses)
	for {
		if c.Agent.SpeaksEveryFormat() && c.Model.Health.NeedsResponses() {
			c.Model = c.Model.WithFormat(wire.Responses)
		}
		e := newEpisode(c, out)
		e.Limits = c.Limits.After(paid)
		e.sharing.fromScratch, e.sharing.misses = fromScratch, misses
		if course != nil {
			e.follow(c.Source, course)
		}
		o, err := e.run(ctx)
		o.Paid.Add(paid)
		paid = o.Paid
		switch {
		case errors.Is(err, gateway.ErrNeedsResponses) && !switched: // a conversation cannot change format, so it starts again
			c.Model.Health.NoteNeedsResponses()
			switched, fromScratch = true, false
		case errors.Is(err, branch.ErrMissed): // misses bounds how often
		case errors.Is(err, branch.ErrLost) && !fromScratch:
			fromScratch = true
		default:
			return o, err
		}
		for _, name := range []string{trace.File, branch.AttemptsDir, branch.TapeDir} {
			if err := os.RemoveAll(filepath.Join(out, name)); err != nil {
				return o, err
			}
		}
	}
}

func newEpisode(c Config, out string) *episode {
	e := &episode{Config: c, token: "cavesson-" + rand.Text(), phase: PhaseWorkspace, out: out, ownInstruction: c.Task.Instruction}
	e.room = newRoom()
	e.subAgents.token = "cavesson-" + rand.Text()
	e.Secrets = c.Secrets.With(e.token, e.subAgents.token)
	e.stdout, e.stderr = e.Secrets.Log(maxOutput), e.Secrets.Log(maxOutput)
	return e
}

// run prepares the workspace, runs the agent, decides the episode's outcome, and stores its logs and its change set.
func (e *episode) run(ctx context.Context) (o Outcome, err error) {
	defer func() { o.Phase = e.phase }()
	e.outerCtx = ctx
	dir, err := e.Scratch.Make()
	if err != nil {
		return o, err
	}
	defer func() { _ = files.RemoveAll(dir) }() // anything left is removed with the whole scratch folder
	if e.StandIn != nil {
		e.StandIn.Dir = dir
	}
	if err := e.prepareWorkspace(ctx, dir); err != nil {
		return o, fmt.Errorf("preparing the workspace: %w", err)
	}
	if err := e.beginTrace(); err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, e.trace.Close()) }() // Close also reports every failed write
	if e.Taped {
		if e.sharing.tape, err = branch.CreateTape(e.out, e.Sandbox.Env.Secrets); err != nil {
			return o, err
		}
		defer e.sharing.tape.Close()
	}

	e.phase = PhaseFence
	cause, failure := e.playWithContainers(ctx)
	o, err = e.outcome(cause)
	o.LeftRunning = e.leftRunning || slices.Contains(e.attempts.leftRunning, o.Adopted)
	if failure = errors.Join(failure, e.machineFailure(o)); failure != nil && ctx.Err() == nil {
		o.EndedBy, o.Reason, o.Fault = ByError, failure.Error(), nil
		err = failure
	}
	var lost error
	if o.Followed, lost = e.followed(); lost != nil && err == nil {
		return o, lost
	}
	end := &trace.End{By: o.EndedBy, Reason: e.Secrets.Redact(o.Reason), FinalText: o.FinalText}
	_ = e.trace.Write(trace.Record{Type: trace.TypeEnd, End: end})
	if err := errors.Join(err, e.saveLogs()); err != nil {
		return o, err
	}

	if o.Fault == nil {
		e.phase = PhaseCapture
	}
	err = e.storeChanges(ctx, o)
	if errors.Is(err, workspace.ErrTooLarge) {
		o.TooLarge = err.Error()
		return o, nil
	}
	return o, err
}

// prepareWorkspace copies the task's file system into dir, with the work of any earlier steps applied.
func (e *episode) prepareWorkspace(ctx context.Context, dir string) (err error) {
	if e.root, err = e.Task.RootFS.NewCopy(ctx, dir, e.Task.User, e.Task.EarlierWork); err != nil {
		return err
	}
	// Mask only the secrets that enter the fence, since no other can end up in the agent's files. The provider's key never enters.
	e.fenceSecrets = secret.Set{}.With(e.Sandbox.Env.Secrets...).With(e.token, e.subAgents.token)
	if !e.Task.hasEarlierWork() {
		if e.fenceSecrets, err = e.root.Verify(ctx, e.fenceSecrets); err != nil {
			return err
		}
	}
	return e.restoreBeforeStart(ctx)
}

// play starts the fence, the harness and the gateway, and runs the agent. It returns the cause of the episode's end, which is
// never nil, once every process in the fence has ended.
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
	spec := e.root.Spec
	spec.Gateway, spec.Self = true, true
	spec.Files, spec.Mounts = e.Agent.Planted(), append(mounts, spec.Mounts...)
	if e.Tester != nil {
		spec.Intercept = append(spec.Intercept, e.Tester.Intercepts()...)
	}
	config := e.Sandbox
	e.containers.Join(&config, &spec)
	if e.fence, err = config.Start(ctx, spec); err != nil {
		return err
	}
	defer e.fence.Close()
	defer e.stopRecording()
	if err := e.prepareFence(ctx); err != nil {
		return err
	}
	if e.Harness != nil {
		if err := e.startHarness(&e.scope); err != nil {
			return err
		}
		defer e.instance.Close()
	} else if e.StandIn != nil {
		e.hooks = e.StandIn.Hooks
		e.StandIn.Pause = func() func() { return e.budget.Pause(awake.Now()) }
	}

	limits := e.Limits
	limits.Starved = e.fence.Starved
	e.startClock(ctx, limits)
	var tape gateway.Tape
	if e.hasTape() {
		tape = e
	}
	e.gateway = gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Token: e.token, Budget: e.budget, Episode: e, Retry: e.Retry,
		Rates: e.Rates, Tape: tape, TapesMessages: !e.Agent.UsesTape(), Volatile: e.Agent.Volatile(),
		CanChangeFormat: e.Agent.SpeaksEveryFormat(), ToolHooks: e.Agent.ToolHooks(), Session: e.session(), AgentTools: e.Agent.Tools(),
		Scrub: e.Secrets.Bytes, Proxy: e.fence.Proxy, Replies: e.Replies, PassTime: e.PassTime,
	})
	e.gateway.Serve(e.fence.Listener())
	cause := e.runAgent(inputs)
	e.end(cause) // has no effect if the budget, the harness or the gateway has already ended the episode
	e.budget.Stop()
	e.stopRecording()
	e.containers.StopLog()
	e.leftRunning = len(e.fence.Programs()) > 0

	_, lost := e.followed()
	startsAgain := lost != nil || errors.Is(context.Cause(e.ctx), branch.ErrLost) || errors.Is(context.Cause(e.ctx), gateway.ErrNeedsResponses)
	if e.Tester != nil && ctx.Err() == nil && !startsAgain {
		e.runTests(ctx) // before the gateway closes, since it proxies the connections of the agent's services
	}
	e.fence.Close()
	e.gateway.Close()
	return e.rootCause(ctx)
}

// startClock starts the budget, and the context that lasts until the episode ends.
func (e *episode) startClock(ctx context.Context, limits budget.Limits) {
	e.budget, ctx = budget.New(ctx, limits)
	e.ctx, e.end = context.WithCancelCause(ctx)
}

// runAgent runs the task's set-up, the start hook and the agent. It returns an [agentExit], or the error that came first.
func (e *episode) runAgent(inputs string) error {
	if e.visit != nil {
		return e.visit(inputs)
	}
	if e.sharing.restoring == nil { // a checkpoint holds what the set-up did
		if err := e.setUp(); err != nil {
			return err
		}
	}
	e.phase = PhaseStart
	instruction, err := e.fireStart()
	if err != nil {
		return err
	}
	e.phase = PhaseAgent
	e.beforeCommand()
	e.startFingerprints()
	command, err := e.agentCommand(instruction, inputs)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr = e.stdout, e.stderr
	e.agentStarted.Store(true)
	if !e.Agent.PrintsEvents() {
		return e.runCommand(command)
	}
	file, err := os.Create(filepath.Join(e.out, EventsFile))
	if err != nil {
		return err
	}
	events := e.Secrets.Writer(file)
	command.Stdout = events
	cause := e.runCommand(command)
	if err := errors.Join(events.Close(), file.Close()); err != nil {
		return err
	}
	return cause
}

// agentCommand places the files that the agent needs, and returns the command that starts it.
func (e *episode) agentCommand(instruction, inputs string) (fence.Command, error) {
	setup := adapter.Setup{Task: instruction, Token: e.token, Workdir: e.Task.RootFS.Workdir, HarnessTools: e.gateway.Tools()}
	setup.InImage, setup.Shell = e.Task.RootFS.Image != nil, e.Task.RootFS.Shell()
	if err := e.offer(&setup, inputs); err != nil {
		return fence.Command{}, err
	}
	command, agentFiles := e.Agent.Launch(e.Model, setup)
	if err := e.placeFiles(inputs, agentFiles); err != nil {
		return fence.Command{}, err
	}
	command.Env = slices.Concat(e.env(), command.Env, e.tapeEnv())
	return command, nil
}

// runCommand runs a command in the fence, and returns its exit status as an [agentExit], even if that is 0.
func (e *episode) runCommand(command fence.Command) error { return e.runCommandUntil(e.ctx, command) }

func (e *episode) runCommandUntil(ctx context.Context, command fence.Command) error {
	exit, err := e.fence.Run(ctx, command)
	if err != nil {
		return err
	}
	if exit == fence.ExitKilled {
		e.fence.NoteKilled()
	}
	return agentExit(exit)
}

// env returns the environment of the agent, the set-up and the harness's commands.
func (e *episode) env() []string {
	return e.Sandbox.Env.NotOverridden(e.Task.RootFS.EnvWith(e.Task.Env))
}

// rootCause returns the first cause of the episode's end, unless something else lies behind it. For example, an agent may exit,
// or use up its time or its calls, only because the provider is down.
func (e *episode) rootCause(ctx context.Context) error {
	cause := context.Cause(e.ctx)
	if errors.Is(cause, budget.ErrTime) && e.phase == PhaseFence {
		return setUpFailure("the task's set-up used up the agent's time; raise --timeout, or the task's agent.timeout_sec")
	}
	if !mayHideOutage(cause) {
		return cause
	}
	if err := e.gateway.CheckAbandoned(ctx); err != nil {
		return err
	}
	if sub := e.subAgents.cutOff; sub != nil {
		if err := sub.CheckAbandoned(ctx); err != nil {
			return err
		}
	}
	return cause
}

// mayHideOutage reports whether an agent could have come to this end only because the provider is down.
func mayHideOutage(cause error) bool {
	return errors.As(cause, new(agentExit)) || errors.Is(cause, budget.ErrTime) || errors.Is(cause, budget.ErrCalls)
}

// machineFailure returns an error if the machine failed the episode, as with a full disk, however the episode seemed to end.
func (e *episode) machineFailure(o Outcome) error {
	if o.Limits == nil {
		return nil
	}
	written, err := os.Open(filepath.Join(e.out, trace.File)) // searched for disk errors, as it holds every command's output
	if err != nil {
		return err
	}
	defer written.Close()
	return o.Limits.Err(written)
}
