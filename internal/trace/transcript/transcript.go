// Package transcript reads a trace back as conversations: what the model was sent and what it replied, with each of the
// harness's edits beside the original.
package transcript

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// SideRequests names the pseudo-conversation of the agent's model calls outside any conversation, such as those for a summary.
const SideRequests = "side"

// A Transcript is the readable form of an episode's trace. Its text is exactly the trace's, and so may not be UTF-8.
type Transcript struct {
	// Harness is the harness's name. It is empty if the agent ran without one.
	Harness string
	// Entries holds the entries of all conversations, in the order in which they happened.
	Entries []*Entry
	// End is the trace's last record. It is nil if the trace is incomplete, and Damage then says what is wrong.
	End    *trace.End
	Damage string
}

// Kind says what an entry is.
type Kind string

// The kinds of entry. The first five make up the conversation. The others are actions of the harness that the model never sees.
const (
	Prompt   Kind = "prompt"   // a system prompt
	Message  Kind = "message"  // a message from the agent, the user or the harness
	Reply    Kind = "reply"    // the outcome of a model call
	History  Kind = "history"  // the harness replaced earlier messages
	Tool     Kind = "tool"     // a tool call that appears in no reply
	Settings Kind = "settings" // the harness changed the tools or the model's parameters
	Note     Kind = "note"
	Log      Kind = "log" // what a hook printed
	Effect   Kind = "effect"
	Fault    Kind = "fault"
	Ending   Kind = "ending" // the harness ended the episode, with this text
)

// An Entry is one item of a transcript, such as a message, a reply or an action of the harness.
type Entry struct {
	Kind         Kind
	Conversation string
	// Turn is the number of the agent's model call, from 1.
	Turn uint32
	// Hook names the hook in which the harness wrote or changed this entry, or kept this reply from the agent. It is zero if none.
	Hook abi.Hook
	Role abi.Role
	// Text is the text after any edit by the harness. Original is the text before the edit, or nil if none was edited.
	Text     string
	Original *string
	Images   int
	Calls    []*Call
	// Unsent is true if the trace does not show that this prompt, message or history edit reached the model.
	Unsent bool
	// Withdrawn is true if the agent or the harness gave this message or prompt to one model call only.
	Withdrawn bool
	// Edited is true for a reply that the agent got with the harness's edits. OriginalCalls are the model's own, or nil if those stayed.
	Edited        bool
	OriginalCalls *[]abi.ToolCall

	Answer   *Answer
	Span     *HistoryEdit
	Settings *SettingsChange
	Effect   *EffectCall
	Fault    *host.Fault

	merged bool // whether another entry has replaced this one, which is then dropped
	quoted bool // whether the entry that replaced this one already includes its Original text
}

// An Answer holds the details of a Reply entry, other than its text and its tool calls.
type Answer struct {
	Finish                    abi.Finish
	Error                     *abi.Error
	InputTokens, OutputTokens int64
	// Params are the model parameters that the harness set for this call.
	Params abi.ModelParams
}

// A HistoryEdit is one edit of the history: the messages Removed, which started at the index From, were replaced with Added.
type HistoryEdit struct {
	From           int
	Removed, Added []abi.Message
}

// A SettingsChange is a change that the harness made to the model's tools or parameters.
type SettingsChange struct {
	Tools  []abi.Tool
	Hidden []string
	Params *abi.ModelParams
	// Offered, unless nil, lists all the tools of one model call.
	Offered *abi.ToolList
}

// EffectCall is an effect that the harness called, with its reply. Reply is nil if the episode ended first.
type EffectCall struct {
	Call  *abi.EffectCall
	Reply *abi.EffectReply
}

// A Call is a tool call as the model wrote it, and what came of it.
type Call struct {
	abi.ToolCall
	// ByHarness is true if the harness wrote or changed the call, in an edit of the reply.
	ByHarness bool
	// Rewritten is the shell line or the arguments that the harness ran in place of the model's, or nil.
	Rewritten *string
	// Denied or Answered is true if the call did not run, and the harness wrote its output.
	Denied, Answered bool
	// Output is the result that the model was sent, or would have been sent next. It is nil if there is none.
	Output *string
	// If the harness edited the output, Original is the tool's own and Written is the harness's. Output can differ from
	// Written, since the agent may add to it, for example the exit status.
	Original, Written *string
	IsError           bool
	ExitCode          *int32
	// Sent is true if a later model call carried Output.
	Sent bool
}
