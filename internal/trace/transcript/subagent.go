package transcript

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// onSubAgent reads a record of the sub-agent that the latest effect call started. That has a reader of its own, since the hook that
// called it is not over. Its first record is its prompt, unless it never got to a model call.
func (r *reader) onSubAgent(record *trace.Record) {
	switch {
	case record.End != nil: // the effect's reply tells how it ended
		r.subAgent = nil
	case r.subAgent != nil:
		r.subAgent.onRecord(record)
	case record.Prompt != nil && r.work != nil && r.work.Call.Agent != nil:
		name := record.Prompt.Conversation
		sub := newReader(r.Transcript)
		sub.event = &abi.Event{Conversation: name, Turn: r.event.Turn}
		sub.onPrompt(record.Prompt)
		sub.addMessage(sub.conversation(name), abi.Message{Role: abi.RoleUser, Text: r.work.Call.Agent.Task})
		if params := r.work.Call.Agent.Params; params != nil {
			sub.conversation(name).params = *params
		}
		r.subAgent = sub
	}
}
