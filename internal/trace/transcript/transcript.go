// Package transcript reads a trace back as conversations: what the model was sent and what it replied, with each of the
// harness's edits beside the original.
package transcript

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// SideRequests names the conversation of the agent's calls that belong to none, such as one for a summary.
const SideRequests = "side"

// A Transcript is an episode. Its text is as the trace has it, and so may not be UTF-8.
type Transcript struct {
	// Harness is empty for the bare agent.
	Harness string
	// Entries are those of all conversations, in the order in which they happened.
	Entries []*Entry
	// End is nil if the trace stops short, and Damage then says how.
	End    *trace.End
	Damage string
}

// Kind says what an entry is.
type Kind string

// The first five kinds are the conversation. The others are the harness's doing, out of the model's sight.
const (
	Prompt   Kind = "prompt"   // a system prompt
	Message  Kind = "message"  // from the agent, the user or the harness
	Reply    Kind = "reply"    // the outcome of a model call
	History  Kind = "history"  // the harness replaced earlier messages
	Tool     Kind = "tool"     // a tool call that no reply holds
	Settings Kind = "settings" // tools or model parameters
	Note     Kind = "note"
	Log      Kind = "log" // what a hook printed
	Effect   Kind = "effect"
	Fault    Kind = "fault"
	Ending   Kind = "ending" // the harness ended the episode, with this text
)

// An Entry is one thing that happened.
type Entry struct {
	Kind         Kind
	Conversation string
	// Turn is the agent's model call, from 1.
	Turn uint32
	// Hook is set if the harness wrote or changed this entry, or kept this reply from the agent.
	Hook abi.Hook
	Role abi.Role
	// Text is after any edit, and Original before it. Original is nil if there was no text to edit.
	Text     string
	Original *string
	Images   int
	Calls    []*Call
	// Unsent says that the trace does not show the model getting this prompt, message or history.
	Unsent bool
	// Passing says that the agent took this message back after one call.
	Passing bool

	Answer   *Answer
	Span     *Span
	Settings *Setup
	Effect   *Work
	Fault    *host.Fault

	merged bool // another entry has taken its place
	quoted bool // another entry has its original, which later ones do not repeat
}

// An Answer is the rest of a reply.
type Answer struct {
	Finish                    abi.Finish
	Error                     *abi.Error
	InputTokens, OutputTokens int64
	// Params are those that the harness set for this call.
	Params abi.ModelParams
}

// A Span is an edit of the history, from the message with index From on.
type Span struct {
	From           int
	Removed, Added []abi.Message
}

// A Setup is what the harness changed about the model's calls.
type Setup struct {
	Tools  []abi.Tool
	Hidden []string
	Params *abi.ModelParams
}

// Work is an effect. Reply is nil if the episode ended first.
type Work struct {
	Call  *abi.EffectCall
	Reply *abi.EffectReply
}

// A Call is a tool call as the model wrote it, and what came of it.
type Call struct {
	abi.ToolCall
	// Rewritten is the shell line or the arguments that ran in its place.
	Rewritten *string
	// Denied and Answered say that it did not run, and that the harness wrote its output.
	Denied, Answered bool
	// Output is what the model was told, or else what it would have been told. It is nil if there is none.
	Output *string
	// Original is the tool's own output if the harness changed it, and Written what the harness made of it. The agent
	// may add to that, such as the exit status, before it becomes Output.
	Original, Written *string
	IsError           bool
	ExitCode          *int32
	// Sent says that a model call followed Output.
	Sent bool
}
