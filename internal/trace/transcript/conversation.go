package transcript

import (
	"cmp"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

type conversation struct {
	name     string
	history  []*historyItem // the messages as the model is sent them
	last     *Entry         // the latest reply, until the agent's next request repeats it
	expected *Entry         // a message from the harness, which the agent should pass on in its next request
	params   abi.ModelParams
	system   string // the system prompt, after the edits of start

	unsent  []*Entry
	outputs []*Call
	// The latest reply's tool calls that still await before_tool (toRun), after_tool (toFinish), and a result in a request (toReport).
	toRun, toFinish, toReport callQueue
}

type historyItem struct {
	abi.Message
	entry *Entry // the message's entry in the transcript, or nil if it has none
}

func (r *reader) conversation(name string) *conversation {
	name = cmp.Or(name, abi.MainConversation)
	if r.conversations[name] == nil {
		r.conversations[name] = &conversation{name: name}
	}
	return r.conversations[name]
}

func (c *conversation) forgetCalls() {
	c.toRun, c.toFinish, c.toReport = callQueue{}, callQueue{}, callQueue{}
}

// onRequest adds the new messages of a before_model event. It skips the agent's copy of the last reply, which has an entry already.
func (r *reader) onRequest(c *conversation, m *abi.BeforeModel) {
	opening := len(c.history) == 0
	again := c.drop(m.Dropped)
	echo := c.last != nil
	for i, message := range m.Messages {
		h := &historyItem{Message: message}
		c.history = append(c.history, h)
		if i < again || echo && message.Role == abi.RoleAssistant {
			continue
		}
		echo = false
		if h.entry = r.addMessage(c, message); h.entry == nil || message.Role == abi.RoleAssistant {
			continue
		}
		if c.expected != nil && h.entry.replaces(c.expected) {
			c.expected = nil
		} else if opening && r.task != nil {
			h.entry.replaces(r.task)
		}
	}
	if r.task != nil && r.task.Original == nil {
		r.task.merged = true // drop the task's own entry: the request repeats the unedited task, in the agent's wording
	}
	c.last, c.expected, c.params = nil, nil, r.params
}

// drop removes the last count messages of the history: a message that the agent has withdrawn, and any that the harness wrote after
// it. It returns how many the harness wrote, since the before_model event repeats those.
func (c *conversation) drop(count uint32) (again int) {
	n := int(min(uint64(count), uint64(len(c.history))))
	if n == 0 {
		return 0
	}
	if e := c.history[len(c.history)-n].entry; e != nil {
		e.Withdrawn = true
	}
	c.history = c.history[:len(c.history)-n]
	return n - 1
}

// addMessage attaches m's tool results to their calls. It returns a new entry for m's text, calls and images, or nil if m has none.
func (r *reader) addMessage(c *conversation, m abi.Message) *Entry {
	for _, result := range m.ToolResults {
		r.addResult(c, result)
	}
	if m.Text == "" && len(m.ToolCalls)+len(m.Images) == 0 {
		return nil
	}
	e := r.addUnsent(c, &Entry{Kind: Message, Role: m.Role, Text: m.Text, Images: len(m.Images)})
	for _, call := range m.ToolCalls {
		e.Calls = append(e.Calls, &Call{ToolCall: call})
		c.toReport.add(e.Calls[len(e.Calls)-1], call.ID, "")
	}
	return e
}

// replaces reports whether e, a message in a request, contains the text of the earlier entry meant. If so, e takes meant's place.
func (e *Entry) replaces(meant *Entry) bool {
	text := strings.TrimSpace(meant.Text)
	if text == "" || !strings.Contains(e.Text, text) {
		return false
	}
	meant.merged, e.Hook = true, meant.Hook
	if meant.Original != nil && !meant.quoted {
		e.Original = new(strings.Replace(e.Text, text, strings.TrimSpace(*meant.Original), 1))
		meant.quoted = true
	}
	return true
}

func (r *reader) addReply(c *conversation, m abi.Message, a *Answer) {
	// A reply shows that the model has received all the pending messages and tool outputs.
	for _, e := range c.unsent {
		e.Unsent = false
	}
	for _, call := range c.outputs {
		call.Sent = true
	}
	c.unsent, c.outputs = nil, nil

	e := r.add(&Entry{Kind: Reply, Conversation: c.name, Role: abi.RoleAssistant, Text: m.Text, Answer: a})
	c.last = e
	c.forgetCalls()
	for _, written := range m.ToolCalls {
		call := &Call{}
		if early := r.early[written.ID]; early != nil {
			call = early.Calls[0]
			early.merged = true
			delete(r.early, written.ID)
		} else {
			c.toRun.add(call, written.ID, written.Name)
		}
		call.ToolCall = written
		c.toFinish.add(call, written.ID, written.Name)
		c.toReport.add(call, written.ID, "")
		e.Calls = append(e.Calls, call)
	}
}

// A callQueue holds tool calls that await an event. It finds one by its id or else by its name, since some servers give no
// ids, or the same id to every call.
type callQueue struct {
	queues map[callKey][]*Call
	taken  map[*Call]bool
}

type callKey struct {
	isID bool
	text string
}

func (q *callQueue) add(c *Call, id, name string) {
	if q.queues == nil {
		q.queues, q.taken = map[callKey][]*Call{}, map[*Call]bool{}
	}
	for _, k := range []callKey{{true, id}, {false, name}} {
		q.queues[k] = append(q.queues[k], c)
	}
}

// take removes and returns the first call with this id, or else the first with this name, or else nil.
func (q *callQueue) take(id, name string) *Call {
	for _, k := range []callKey{{true, id}, {false, name}} {
		for len(q.queues[k]) > 0 && (id != "" || !k.isID) {
			c := q.queues[k][0]
			q.queues[k] = q.queues[k][1:]
			if !q.taken[c] {
				q.taken[c] = true
				return c
			}
		}
	}
	return nil
}

func (q *callQueue) remove(c *Call) {
	if q.taken != nil {
		q.taken[c] = true
	}
}

// findCall returns the call that a tool event is about. A call that appears in no reply gets an entry of its own.
func (r *reader) findCall(c *conversation, queue *callQueue, reported *abi.ToolCall) *Call {
	before := queue == &c.toRun
	if early := r.early[reported.ID]; early != nil && !before {
		return early.Calls[0]
	}
	call := queue.take(reported.ID, reported.Name)
	if call == nil {
		call = &Call{ToolCall: *reported}
		e := r.add(&Entry{Kind: Tool, Calls: []*Call{call}})
		if reported.ID != "" {
			r.early[reported.ID] = e
		} else if before {
			c.toFinish.add(call, "", reported.Name)
		}
	}
	return call
}

func (r *reader) addResult(c *conversation, result abi.ToolResult) {
	call := c.toReport.take(result.CallID, "")
	if call == nil {
		call = &Call{ToolCall: abi.ToolCall{ID: result.CallID}}
		r.add(&Entry{Kind: Tool, Calls: []*Call{call}})
	}
	call.Output, call.IsError = &result.Output, result.IsError
	c.outputs = append(c.outputs, call)
}
