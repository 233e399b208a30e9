package episode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// This file has the agent effect. It starts the built-in agent in the episode's fence, with a gateway, a budget and an instance of the
// harness of its own. subagenthooks.go has what that gateway calls.

// subAgents is what an episode knows of its harness's sub-agents. One runs at a time, since the hook that starts it holds e.mu.
type subAgents struct {
	token   string // what they are given in place of the provider's key
	started int
	// cutOff is the gateway of the one that was running when the episode ended, or nil.
	cutOff *gateway.Gateway
}

// A subAgent is one call of the agent effect.
type subAgent struct {
	scope
	episode      *episode
	call         *abi.AgentCall
	model        *model.Model
	settings     *abi.StartDecision
	conversation string
	stderr       *secret.Log

	mu       sync.Mutex // guards the fields below, and is held while a hook runs
	prompted bool
	text     string     // of its latest reply
	rejected *abi.Error // why its latest model call got no reply, or nil
}

// runSubAgent is the agent effect.
func (e *episode) runSubAgent(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := new(*call.Agent)
	c.Task = strings.ToValidUTF8(c.Task, "\ufffd") // as a request has it, where a control must find it
	settings, refusal := e.checkSubAgent(c)
	if refusal != nil {
		return refusal, nil
	}
	s := &subAgent{episode: e, call: c, model: e.Model, settings: settings, stderr: e.Secrets.Log(4096)}
	if alias := settings.Params.Model; alias != "" { // the agent is started for that model, which may speak another format
		s.model, settings.Params.Model = e.Aliases[alias], ""
		if s.model == nil {
			return nil, &gateway.BadDecision{Reason: fmt.Sprintf("%.80q is not a model alias; this run has %q", alias, slices.Sorted(maps.Keys(e.Aliases)))}
		}
	}
	e.subAgents.started++
	s.conversation, s.isSubAgent = trace.SubAgentConversation(e.subAgents.started), true
	untouched := e.isUntouched()
	e.harnessActed.Store(true)
	e.stopCheckpoints()

	cause := s.run(ctx)
	if exit, _ := errors.AsType[agentExit](cause); untouched && exit.neverStarted() {
		cause = fmt.Errorf("a sub-agent cannot start in this fence: %s", e.lastLine(s.stderr))
	}
	reply, end, err := s.outcome(ctx, cause)
	if failure := e.record(&s.scope, trace.Record{Type: trace.TypeEnd, End: end}); failure != nil {
		return nil, failure
	}
	if err != nil || reply.Agent == nil {
		return reply, err
	}
	return e.onTape(false, func() (*abi.EffectReply, error) { return reply, nil })
}

// checkSubAgent returns the sub-agent's prompt, tools and parameters in the form that a gateway takes, or else a refusal.
func (e *episode) checkSubAgent(c *abi.AgentCall) (*abi.StartDecision, *abi.EffectReply) {
	if refusal := e.refuseIfSpent(); refusal != nil {
		return nil, refusal
	}
	d := &abi.StartDecision{Params: new(history.Params(abi.ModelParams{}, c.Params))}
	if c.System != "" {
		d.System = &c.System
	}
	if len(c.Tools) > 0 && !slices.Contains(c.Tools, builtin.BashTool) {
		d.HideTools = []string{builtin.BashTool}
	}
	known := []string{builtin.BashTool}
	for _, tool := range e.Harness.Manifest().Tools {
		if tool.Name == builtin.BashTool { // only another agent allows that
			return nil, refuse("the harness's tool %q has the name of the sub-agent's own; give it another", tool.Name)
		}
		known = append(known, tool.Name)
		if slices.Contains(c.Tools, tool.Name) {
			d.Tools = append(d.Tools, tool)
		}
	}
	for _, name := range c.Tools {
		if !slices.Contains(known, name) {
			return nil, refuse("a sub-agent cannot have the tool %.80q; choose from %q, or define it outside any hook", name, known)
		}
	}
	return d, nil
}

// run runs the sub-agent, and returns the cause of its end. Its gateway has closed by then, so nothing more is written or spent.
func (s *subAgent) run(ctx context.Context) (cause error) {
	e := s.episode
	limits := e.innerLimits(s.call.MaxModelCalls, s.call.TimeoutMS)
	starvedBefore := e.fence.Starved()
	limits.Starved = func() time.Duration { return e.fence.Starved() - starvedBefore }
	var timed context.Context
	s.budget, timed = budget.New(ctx, limits)
	defer s.budget.Stop()
	if err := e.startHarness(&s.scope); err != nil {
		return err
	}
	defer s.instance.Close()

	cause = s.converse(timed)
	if errors.Is(cause, gateway.ErrNeedsResponses) && s.budget.Usage().ModelCalls == 0 {
		s.model.Health.NoteNeedsResponses() // a conversation cannot change format, so it starts again
		cause = s.converse(timed)
	}
	if ctx.Err() != nil {
		e.subAgents.cutOff = s.gateway
	} else if mayHideOutage(cause) {
		if err := s.gateway.CheckAbandoned(ctx); err != nil {
			return err
		}
	}
	return cause
}

// converse runs the built-in agent against a new gateway, and returns the cause of its end.
func (s *subAgent) converse(ctx context.Context) error {
	e := s.episode
	s.ctx, s.end = context.WithCancelCause(ctx)
	if s.model.Health.NeedsResponses() {
		s.model = s.model.WithFormat(wire.Responses)
	}
	config := gateway.Config{
		Model: s.model, Aliases: e.Aliases, Token: e.subAgents.token, Budget: s.budget, Episode: s, Retry: e.Retry, Rates: e.Rates,
		CanChangeFormat: true, ToolHooks: true, Scrub: e.Secrets.Bytes, Replies: e.Replies,
		PassTime: func(d time.Duration) { e.passTime(&s.scope, d) },
	}
	if e.hasTape() {
		config.Tape = subAgentTape{e}
	}
	s.gateway = gateway.New(s.ctx, config)
	defer s.gateway.Close()
	defer e.gateway.Delegate(s.gateway)()
	s.gateway.NoteTask(e.ownInstruction, s.call.Task) // the provider failing on the harness's words is then no outage
	if err := s.gateway.Steer(s.settings); err != nil {
		s.end(err)
	} else {
		s.end(s.runProcess())
	}
	return context.Cause(s.ctx)
}

// stopGrace is how long a sub-agent that has been told to stop may take to kill its command, before it is killed itself.
const stopGrace = 5 * time.Second

// runProcess runs the built-in agent until it exits or s.ctx ends. It returns an [agentExit], or the fence's error.
func (s *subAgent) runProcess() error {
	e := s.episode
	command, _ := agent.Builtin.Launch(s.model, adapter.Setup{Token: e.subAgents.token, InImage: e.Task.RootFS.Image != nil})
	command.Env = slices.Concat(e.env(), command.Env, []string{builtin.EnvSubAgent + "=1"})

	// Killing the agent would leave its command at work in the workspace. So it is asked to stop, by the end of its input.
	task, _ := json.Marshal(s.call.Task) // a string always encodes
	open, closer := io.Pipe()
	defer closer.Close()
	command.Stdin, command.Stderr = io.MultiReader(strings.NewReader(string(task)+"\n"), open), s.stderr
	lasting, kill := context.WithCancel(e.ctx) // the grace must not outlast the episode's own time
	defer kill()
	defer context.AfterFunc(s.ctx, func() {
		closer.Close()
		time.AfterFunc(stopGrace, kill)
	})()
	return e.runCommandUntil(lasting, command)
}

// outcome turns the cause of the sub-agent's end into the harness's reply and the trace's record. An error ends the episode.
func (s *subAgent) outcome(ctx context.Context, cause error) (*abi.EffectReply, *trace.End, error) {
	e := s.episode
	fault := e.faultOf(cause)
	ending := evidence{cause: cause, faulted: fault != nil}.ending()
	if ended, ok := errors.AsType[harnessEnd](cause); ok {
		s.text = ended.finalText
	}
	end := &trace.End{By: ending.by, Reason: e.Secrets.Redact(cause.Error()), FinalText: e.Secrets.Text(strings.TrimSpace(s.text))}
	exit, exited := errors.AsType[agentExit](cause)
	switch {
	case ctx.Err() != nil:
		return nil, end, context.Cause(ctx)
	case fault != nil:
		fault.Cause += fmt.Sprintf(" (in sub-agent %d)", e.subAgents.started)
		return nil, end, innerFault{fault}
	case ending.disposition == noReward || errors.Is(cause, fence.ErrClosed):
		return nil, end, cause
	case exited && exit != 0:
		why := strings.TrimPrefix(e.lastLine(s.stderr), builtin.Name+": ")
		end.Reason = strings.TrimSuffix(end.Reason+": "+why, ": ")
		failure := &abi.Error{Message: "the sub-agent did not finish: " + end.Reason}
		if s.rejected != nil {
			failure.Kind = s.rejected.Kind
		}
		return &abi.EffectReply{Error: failure}, end, nil
	}
	end.Reason = "" // the cause speaks of an episode, and By says as much
	reply := &abi.AgentReply{Text: end.FinalText, EndedBy: end.By, ModelCalls: uint32(s.budget.Usage().ModelCalls)}
	return &abi.EffectReply{Agent: reply}, end, nil
}
