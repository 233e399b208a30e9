package gateway

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// revise carries out after_model's edit of a reply, in r. shown is the reply as the harness saw it. The agent gets only the edited
// reply, and so sends that back in its history. The tape keeps the model's own.
func (t *turn) revise(c *call, r *result, shown *abi.Message, d *abi.AfterModelDecision) error {
	if r.reply == nil || d.Text == nil && d.ToolCalls == nil {
		return nil
	}
	original := r.reply.Message
	edited := history.Reply(original, d, t.number)
	if d.ToolCalls != nil {
		for i, call := range d.ToolCalls.Calls {
			if at := slices.Index(shown.ToolCalls, call); at >= 0 {
				edited.ToolCalls[i] = original.ToolCalls[at]
				continue
			}
			written, err := t.writeCall(edited.ToolCalls[i], shown.ToolCalls, original.ToolCalls)
			if err != nil {
				return t.end(err)
			}
			edited.ToolCalls[i] = written
		}
	}
	if edited.Text == original.Text && slices.Equal(edited.ToolCalls, original.ToolCalls) {
		return nil
	}
	body, reply, err := wire.ReviseAnswer(t.format, t.parsed, string(r.response.body), r.reply, edited)
	if err != nil {
		return t.end(outage(c.model, "a reply cannot be read again to edit it (%s)", t.describe(err)))
	}
	r.reply, r.response.body = reply, []byte(body)
	r.response.header.Set("Content-Type", "application/json")
	if t.parsed.Stream {
		r.response.header.Set("Content-Type", eventStream)
	}
	c.onReply(reply) // its thinking answers the same prompt
	t.revisions.add(reply.Message, original)
	return nil
}

// writeCall returns a call that the harness has written or changed in the form that the agent takes, and allows it to run. shown and
// original are the model's calls, as the harness saw them and as the model wrote them.
func (t *turn) writeCall(call abi.ToolCall, shown, original []abi.ToolCall) (abi.ToolCall, error) {
	if !slices.ContainsFunc(shown, func(c abi.ToolCall) bool { return c.ID == call.ID }) && t.historyHasCall(call.ID) {
		return call, badDecision(abi.HookAfterModel, "an earlier tool call has the id %q; leave a new call's id empty, and it is given one", call.ID)
	}
	out := abi.ToolCall{ID: call.ID, Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")}
	at := slices.IndexFunc(shown, func(c abi.ToolCall) bool { return c.ID == call.ID && c.Name == call.Name })
	switch {
	case t.steering.Load().defined[call.Name]:
		out.Name = cmp.Or(t.servedAs(call.Name), call.Name)
	case t.offer.adds(call.Name):
	case agenttool.SetsCommand(call, shown):
		var ok bool
		if out, ok = agenttool.WithCommand(out, call.Command, t.parsed.Tools); !ok {
			return call, badDecision(abi.HookAfterModel, "this agent has no known shell tool; name one of %q, and give its arguments", t.toolNames())
		}
	case at >= 0:
		out.Name = original[at].Name
	default:
		out = agenttool.Adapt(out, t.parsed.Tools)
	}
	// A harness's new call runs whatever the model was offered. Changing the arguments of the model's call does not make it the harness's.
	if at < 0 {
		t.offer.allow(call.Name)
		t.offer.allow(agenttool.Called(out)...)
	}
	return out, nil
}

func (t *turn) historyHasCall(id string) bool {
	return slices.ContainsFunc(t.parsed.Messages, func(m wire.Message) bool {
		return slices.ContainsFunc(m.ToolCalls, func(c abi.ToolCall) bool { return c.ID == id })
	})
}

// revisions remembers what the model said in each reply that the harness edited. The agent's own requests hold such an edit from then
// on, so a control has to take it out again. Otherwise a harness that spoils a reply would get an error in place of its zero.
type revisions struct {
	mu        sync.Mutex
	originals map[messagesHash][]abi.Message // by the hash of the edited reply, which several may share
}

func (v *revisions) add(edited, original abi.Message) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.originals == nil {
		v.originals = map[messagesHash][]abi.Message{}
	}
	key := messagesHash{}.extend(&edited)
	v.originals[key] = append(v.originals[key], withObjectArguments(original))
}

// undo returns r's raw messages with the model's own replies in place of the edited ones, or nil if r has none. The results that
// follow such a reply keep their text, and are fitted to the model's calls.
func (v *revisions) undo(f wire.Format, r *wire.Request) (messages []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	used := map[messagesHash]int{}
	for rest := r.Messages; len(rest) > 0; {
		m := rest[0]
		rest = rest[1:]
		key := messagesHash{}.extend(&m.Message)
		if used[key] == len(v.originals[key]) {
			messages = append(messages, m.Raw)
			continue
		}
		original := v.originals[key][used[key]]
		used[key]++
		var outputs []string
		for ; len(rest) > 0 && len(rest[0].ToolResults) > 0; rest = rest[1:] {
			for _, result := range rest[0].ToolResults {
				outputs = append(outputs, result.Output)
			}
		}
		messages = append(messages, f.Encode(original)...)
		if len(outputs)+len(original.ToolCalls) > 0 {
			messages = append(messages, f.Encode(responseTo(original, strings.Join(outputs, "\n")))...)
		}
	}
	if len(used) == 0 {
		return nil
	}
	return messages
}

// responseTo returns a message that may follow reply. It holds output as the first call's result, or as text if there is no call.
func responseTo(reply abi.Message, output string) abi.Message {
	m := abi.Message{Role: abi.RoleUser}
	if len(reply.ToolCalls) == 0 {
		m.Text = output
	}
	for _, c := range reply.ToolCalls {
		m.ToolResults = append(m.ToolResults, abi.ToolResult{CallID: c.ID, Output: output})
		output = ""
	}
	return m
}

// withObjectArguments returns a reply in which each call's arguments are a JSON object, since some servers reject any other history.
func withObjectArguments(reply abi.Message) abi.Message {
	reply.ToolCalls = slices.Clone(reply.ToolCalls)
	for i, c := range reply.ToolCalls {
		if !wire.IsObject(c.Arguments) {
			reply.ToolCalls[i].Arguments = "{}"
		}
	}
	return reply
}
