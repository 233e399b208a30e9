package testserver

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

// ask has the client answer an effect call. If the client aborts or is gone, the reply is empty and the hook is interrupted.
func (in *instance) ask(call *abi.EffectCall) (reply abi.EffectReply) {
	if in.ctx.Err() != nil {
		return reply
	}
	if err := in.server.out.Encode(response{Effect: call.Append(nil)}); err != nil {
		in.abort()
		return reply
	}
	r, err := in.server.serve()
	if err != nil || r.Abort || reply.Decode(r.Reply) != nil {
		in.abort()
	}
	return reply
}

func (in *instance) exec(c harness.Command) harness.ExecResult {
	return execResult(value(in.ask(&abi.EffectCall{Exec: execCall(c)}).Exec))
}

func execCall(c harness.Command) *abi.ExecCall {
	return &abi.ExecCall{Command: c.Line, Stdin: c.Stdin, TimeoutMS: uint64(c.Timeout.Milliseconds())}
}

func execResult(r abi.ExecReply) harness.ExecResult {
	return harness.ExecResult{Output: r.Output, ExitCode: int(r.ExitCode), TimedOut: r.TimedOut, Truncated: r.Truncated}
}

func (in *instance) model(c harness.ModelCall) (harness.ModelResult, *harness.Error) {
	reply := in.ask(&abi.EffectCall{Model: &abi.ModelCall{System: c.System, Messages: c.Messages, Params: &c.Params, Tools: c.Tools}})
	r := value(reply.Model)
	return harness.ModelResult{
		Text: r.Text, ToolCalls: r.ToolCalls, Finish: r.Finish, InputTokens: int(r.InputTokens), OutputTokens: int(r.OutputTokens),
	}, reply.Error
}

func (in *instance) attempt(c harness.AttemptCall) (harness.AttemptResult, *harness.Error) {
	call := &abi.AttemptCall{
		AppendTask: c.AppendTask, Input: c.Input, From: uint32(c.From),
		MaxModelCalls: uint32(c.MaxModelCalls), TimeoutMS: uint64(c.Timeout.Milliseconds()),
	}
	if c.Check.Line != "" {
		call.Check = execCall(c.Check)
	}
	reply := in.ask(&abi.EffectCall{Attempt: call})
	r := value(reply.Attempt)
	result := harness.AttemptResult{FinalText: r.FinalText, EndedBy: r.EndedBy, Files: r.Files, ModelCalls: int(r.ModelCalls)}
	if r.Check != nil {
		result.Check = new(execResult(*r.Check))
	}
	return result, reply.Error
}

func (in *instance) agent(c harness.AgentCall) (harness.AgentResult, *harness.Error) {
	reply := in.ask(&abi.EffectCall{Agent: &abi.AgentCall{
		Task: c.Task, System: c.System, Tools: c.Tools, Params: &c.Params,
		MaxModelCalls: uint32(c.MaxModelCalls), TimeoutMS: uint64(c.Timeout.Milliseconds()),
	}})
	r := value(reply.Agent)
	return harness.AgentResult{Text: r.Text, EndedBy: r.EndedBy, ModelCalls: int(r.ModelCalls)}, reply.Error
}
