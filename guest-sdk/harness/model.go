package harness

import (
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/abi"
)

// ModelRequest is a model call that the agent is about to make.
type ModelRequest struct {
	Event
	// Messages is the whole history, as the model will see it, without the system prompt. Change it only with Append
	// and Replace.
	Messages []Message
	// New is the messages that have joined the history since the last call.
	New []Message
	// TokensUsed is the input and output tokens of the episode so far.
	TokensUsed int
	// ContextTokens is the input and output tokens of the last call: about the size of the context.
	ContextTokens int
	// ContextWindow is the most input tokens that the model accepts, or 0 if that is not known.
	ContextWindow int

	history *[]Message
}

// The SDK keeps each conversation's history, since the host sends only what is new.
var (
	mainHistory    []Message
	otherHistories = map[string]*[]Message{}
)

func historyOf(conversation string) *[]Message {
	if conversation == abi.MainConversation {
		return &mainHistory
	}
	if otherHistories[conversation] == nil {
		otherHistories[conversation] = new([]Message)
	}
	return otherHistories[conversation]
}

func newModelRequest(base Event, b *abi.BeforeModel) *ModelRequest {
	r := &ModelRequest{
		Event: base, New: b.Messages, TokensUsed: int(b.TokensUsed), ContextTokens: int(b.ContextTokens),
		ContextWindow: int(b.ContextWindow), history: historyOf(base.Conversation),
	}
	if b.Dropped > 0 { // clip, so that later appends do not overwrite dropped messages that a hook has kept
		*r.history = slices.Clip((*r.history)[:max(0, len(*r.history)-int(b.Dropped))])
	}
	if len(*r.history) > 0 {
		r.keep(append(*r.history, b.Messages...))
	} else {
		r.keep(slices.Clip(b.Messages))
	}
	return r
}

// keep stores the history. Hooks see a slice with no spare capacity, so that their own appends cannot write into it.
func (r *ModelRequest) keep(history []Message) {
	*r.history, r.Messages = history, slices.Clip(history)
}

func (r *ModelRequest) decide() *abi.BeforeModelDecision { return part(&r.decision.BeforeModel) }

// Append adds a message from the user. It stays in the history, and keeps the provider's prompt cache whole.
func (r *ModelRequest) Append(text string) {
	r.decide().Append = append(r.decide().Append, User(text))
	r.keep(append(*r.history, User(text)))
}

// Replace puts messages in place of Messages[from:to], for good. It may not part a tool call from its result, and it
// costs the provider's prompt cache from there on.
func (r *ModelRequest) Replace(from, to int, messages ...Message) {
	history, d := *r.history, r.decide()
	if from < 0 || from > to || to > len(history) {
		panic("Replace(" + strconv.Itoa(from) + ", " + strconv.Itoa(to) + ") is outside a history of " + strconv.Itoa(len(history)) + " messages")
	}
	// The host applies edits before appends. To keep the order, messages that were appended so far become an edit.
	if len(d.Append) > 0 {
		end := uint32(len(history) - len(d.Append))
		d.Edits, d.Append = append(d.Edits, abi.HistoryEdit{From: end, To: end, Messages: d.Append}), nil
	}
	d.Edits = append(d.Edits, abi.HistoryEdit{From: uint32(from), To: uint32(to), Messages: slices.Clone(messages)})
	// The new history goes into a new array, since a hook may have kept the old one.
	edited := make([]Message, 0, len(history)-(to-from)+len(messages))
	r.keep(append(append(append(edited, history[:from]...), messages...), history[to:]...))
}

// AppendOnce sends a message from the user after the history, in this call only. It does not join Messages.
func (r *ModelRequest) AppendOnce(text string, images ...Image) {
	r.decide().AppendOnce = append(r.decide().AppendOnce, User(text, images...))
}

// AppendSystem adds a paragraph to the system prompt, in this call only. It costs the provider's prompt cache, which
// [ModelRequest.AppendOnce] does not.
func (r *ModelRequest) AppendSystem(text string) {
	r.decide().AppendSystem = join(r.decide().AppendSystem, "\n\n", text)
}

// ReplaceSystem replaces the system prompt, in this call only. What [ModelRequest.AppendSystem] added stays.
func (r *ModelRequest) ReplaceSystem(text string) { r.decide().System = &text }

// SetTools replaces the list of tools, in this call only. keep names tools of the agent or of the harness, even hidden ones. add
// defines more, whose calls a [BeforeTool] hook must answer. With neither, the model is offered no tools.
func (r *ModelRequest) SetTools(keep []string, add ...Tool) {
	if len(add) > 0 && !slices.Contains(manifest.Hooks, abi.HookBeforeTool) {
		panic("a tool added for one call is answered in before_tool, so call harness.BeforeTool in init")
	}
	r.decide().Tools = &abi.ToolList{Keep: slices.Clone(keep), Add: slices.Clone(add)}
}

// SetParams changes how the model is called, for this call only.
func (r *ModelRequest) SetParams(p Params) { mergeParams(part(&r.decide().Params), p) }

// SetEffort is short for SetParams with only an effort.
func (r *ModelRequest) SetEffort(e Effort) { r.SetParams(Params{Effort: e}) }

// ModelReply is the outcome of a model call, which the agent has not seen yet.
type ModelReply struct {
	Event
	Text      string
	ToolCalls []Call
	Finish    Finish
	// Err is set if the provider rejected the request. Unless the hook retries, the agent gets that error.
	Err                       *Error
	InputTokens, OutputTokens int
}

func newModelReply(base Event, a *abi.AfterModel) *ModelReply {
	reply := part(&a.Reply)
	return &ModelReply{base, reply.Text, reply.ToolCalls, a.Finish, a.Error, int(a.InputTokens), int(a.OutputTokens)}
}

// Retry keeps the reply from the agent and calls the model again, which fires [BeforeModel] again too. Unless message
// is blank, the reply's text and then the message join the history. A retry discards any edits of the reply.
func (r *ModelReply) Retry(message string) {
	text := part(&part(&r.decision.AfterModel).Retry)
	r.decision.AfterModel = &abi.AfterModelDecision{Retry: new(join(*text, "\n\n", message))}
}

// ReplaceText gives the agent this in place of the reply's text. It never undoes a retry. If Err is set there is no reply, and an
// edit is a fault.
func (r *ModelReply) ReplaceText(text string) {
	if d := part(&r.decision.AfterModel); d.Retry == nil {
		r.Text, d.Text = text, &text
	}
}

// ReplaceToolCalls is like [ModelReply.ReplaceText] for the reply's tool calls. A call without an ID is given one. See [ShellCall].
func (r *ModelReply) ReplaceToolCalls(calls ...Call) {
	if d := part(&r.decision.AfterModel); d.Retry == nil {
		r.ToolCalls, d.ToolCalls = calls, &abi.ToolCallList{Calls: slices.Clone(calls)}
	}
}
