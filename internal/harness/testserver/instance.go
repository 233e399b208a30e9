package testserver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// An instance is one episode of one harness. It is the [harnesstest.Test] of its own kit.
type instance struct {
	server   *server
	kit      *harnesstest.Harness
	ctx      context.Context
	abort    context.CancelFunc
	cleanups []func()
	log      []byte
	busy     bool // a hook is running
}

func newInstance(s *server, m *host.Module) (*instance, error) {
	in := &instance{server: s}
	in.ctx, in.abort = context.WithCancel(s.ctx)
	if err := catchFatal(func() { in.kit = harnesstest.Attach(in, m) }); err != nil {
		in.close()
		return nil, err
	}
	in.kit.Exec, in.kit.Model, in.kit.Attempt, in.kit.Agent = in.exec, in.model, in.attempt, in.agent
	return in, nil
}

func (in *instance) close() {
	in.abort()
	for _, f := range in.cleanups {
		f()
	}
}

func (in *instance) Helper()                  {}
func (in *instance) Context() context.Context { return in.ctx }
func (in *instance) Cleanup(f func())         { in.cleanups = append(in.cleanups, f) }

func (in *instance) Logf(format string, args ...any) { in.log = fmt.Appendf(in.log, format, args...) }

// A fatal is the panic with which Fatal leaves the kit.
type fatal struct{ err error }

func (in *instance) Fatal(args ...any) {
	if err, ok := args[0].(error); ok {
		panic(fatal{err})
	}
	panic(fatal{fmt.Errorf("%s", fmt.Sprint(args...))})
}

func catchFatal(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fatal:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	f()
	return nil
}

// answer fires a request's event. The response has the log and the files even after an error.
func (in *instance) answer(r *request) (response, error) {
	var e abi.Event
	if err := e.Decode(r.Event); err != nil {
		return response{}, err
	}
	kit, left := in.kit, value(e.Left)
	kit.Elapsed, kit.Seed, kit.Conversation, kit.SubAgent = milliseconds(e.ElapsedMS), e.Seed, e.Conversation, e.SubAgent
	kit.Left = harness.Budget{ModelCalls: int(left.ModelCalls), Tokens: int(left.Tokens), Time: milliseconds(left.TimeMS)}
	kit.Models, kit.Files, kit.Notes, in.log = r.Models, map[string]string{}, nil, nil
	for name, content := range r.Files {
		kit.Files[name] = string(content)
	}

	var outcome abi.Decision
	err := catchFatal(func() { outcome = in.fire(&e) })
	outcome.Notes, outcome.Adopt = kit.Notes, uint32(kit.Adopted)
	if kit.Ended {
		outcome.End = &kit.FinalText
	}
	answer := response{Outcome: outcome.Append(nil), Log: in.log, Files: map[string][]byte{}, Executables: kit.Executables}
	for name, content := range kit.Files {
		answer.Files[name] = []byte(content)
	}
	return answer, err
}

// fire fires an event, and returns the decision that would lead from nothing to what a run would go on with. For example, its
// Task is the whole instruction, its Append the whole history, and its Output the tool's whole output.
func (in *instance) fire(e *abi.Event) (outcome abi.Decision) {
	kit := in.kit
	switch {
	case e.Start != nil:
		outcome.Start = in.start(e.Start)
	case e.BeforeModel != nil:
		told := e.BeforeModel
		kit.TokensUsed, kit.ContextTokens, kit.ContextWindow = int(told.TokensUsed), int(told.ContextTokens), int(told.ContextWindow)
		r := kit.BeforeModel(told.Messages...)
		outcome.BeforeModel = &abi.BeforeModelDecision{
			Append: r.Messages, AppendOnce: r.Once, Params: &r.Params, System: &r.System, Tools: &abi.ToolList{Keep: r.Tools},
		}
	case e.AfterModel != nil:
		retry := value(in.must(e).AfterModel).Retry
		outcome.AfterModel = &abi.AfterModelDecision{Retry: retry, Text: &kit.Reply.Text, ToolCalls: &abi.ToolCallList{Calls: kit.Reply.ToolCalls}}
	case e.BeforeTool != nil:
		v := kit.BeforeTool(*e.BeforeTool)
		outcome.BeforeTool = &abi.BeforeToolDecision{Command: &v.Command, Arguments: &v.Arguments}
		if v.Denied {
			outcome.BeforeTool.Deny = &v.Output
		} else if v.Answered {
			outcome.BeforeTool.Answer = &v.Output
		}
	case e.AfterTool != nil:
		d := cmp.Or(in.must(e).AfterTool, new(abi.AfterToolDecision))
		outcome.AfterTool = &abi.AfterToolDecision{Output: new(history.Output(e.AfterTool.Output, d))}
	case e.Stop != nil:
		outcome.Stop = &abi.StopDecision{ContinueWith: new(kit.Stop(e.Stop.FinalText))}
	default: // learn, or an event that the host will refuse
		in.must(e)
		outcome.Learn = &abi.LearnDecision{Memory: &kit.Memory}
	}
	return outcome
}

func (in *instance) start(told *abi.Start) *abi.StartDecision {
	in.kit.Memory, in.kit.ContextWindow, in.kit.AgentTools = told.Memory, int(told.ContextWindow), told.Tools
	var s harnesstest.Started
	if told.Attempt == 0 {
		s = in.kit.Start(told.Instruction)
	} else {
		s = in.kit.StartAttempt(told.Instruction, int(told.Attempt), told.AttemptInput)
	}
	return &abi.StartDecision{System: &s.System, Task: &s.Task, Tools: s.Tools, HideTools: s.Hidden, Params: &s.Params}
}

func (in *instance) must(e *abi.Event) *abi.Decision {
	d, err := in.kit.Fire(e)
	if err != nil {
		in.Fatal(err)
	}
	return d
}

func milliseconds(n uint64) time.Duration { return time.Duration(n) * time.Millisecond }

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
