package harness

import (
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// AttemptCall describes an attempt. The zero value is the task as it is, in a copy of the workspace as it is now.
type AttemptCall struct {
	// AppendTask is a paragraph to add to the task's instruction.
	AppendTask string
	// Input becomes [Start.AttemptInput] in the attempt's copy of the harness. The agent does not see it.
	Input string
	// From is the number of an earlier attempt. If it is set, this attempt starts from that one's workspace.
	From int
	// MaxModelCalls limits the attempt's model calls. The default is all that the episode has left.
	MaxModelCalls int
	// Timeout is at most, and by default, nine tenths of the time left, so that the attempt can still be adopted.
	Timeout time.Duration
	// Check, if its Line is set, runs in the copy after the agent ends, and its changes are kept. It needs [EffectExec].
	Check Command
}

// File is a file or link that an attempt wrote or deleted.
type File = abi.File

// AttemptResult is how an attempt went. No oracle has seen it.
type AttemptResult struct {
	// Number counts the episode's attempts, from 1.
	Number int
	// FinalText is the agent's last message.
	FinalText string
	// EndedBy is as in a trial's result, such as "agent" or "time".
	EndedBy string
	// Files lists the first 1,000 files that differ from the task's own.
	Files []File
	// Check is the result of [AttemptCall.Check], or nil if no check ran.
	Check *ExecResult
	// ModelCalls is the number of model calls that the attempt made.
	ModelCalls int
}

// Attempt runs the agent in a copy of the workspace, on the episode's budget. A fresh copy of the harness serves it, in
// which [Start.Attempt] is not 0 and this function fails. See [Event.Adopt]. Its error is an [*Error].
func Attempt(c AttemptCall) (AttemptResult, error) {
	call := &abi.AttemptCall{
		AppendTask: c.AppendTask, Input: c.Input, From: uint32(c.From),
		MaxModelCalls: uint32(max(c.MaxModelCalls, 0)), TimeoutMS: inMilliseconds(c.Timeout),
	}
	if c.Check.Line != "" {
		call.Check = c.Check.call()
	}
	reply, err := perform(&abi.EffectCall{Attempt: call})
	r := part(&reply.Attempt)
	result := AttemptResult{Number: int(r.Number), FinalText: r.FinalText, EndedBy: r.EndedBy, Files: r.Files, ModelCalls: int(r.ModelCalls)}
	if r.Check != nil {
		result.Check = new(newExecResult(r.Check))
	}
	return result, err
}
