package transcript

import (
	"cmp"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

type conversation struct {
	name     string
	history  []*held // as the model is sent it
	last     *Entry  // the latest reply, until the agent sends it back
	expected *Entry  // a message from the harness, which the next request should hold
	params   abi.ModelParams

	unsent  []*Entry
	outputs []*Call
	// The latest reply's calls, which wait for before_tool, after_tool and their results.
	toRun, toFinish, toTell waiting
}

type held struct {
	abi.Message
	entry *Entry // nil if another entry tells of it
}

func (r *reader) conversation(name string) *conversation {
	name = cmp.Or(name, abi.MainConversation)
	if r.conversations[name] == nil {
		r.conversations[name] = &conversation{name: name}
	}
	return r.conversations[name]
}

func (c *conversation) sent() {
	for _, e := range c.unsent {
		e.Unsent = false
	}
	for _, call := range c.outputs {
		call.Sent = true
	}
	c.unsent, c.outputs = nil, nil
}

// request adds what is new in a request. That starts with the agent's copy of the last reply, which is not.
func (r *reader) request(c *conversation, m *abi.BeforeModel) {
	opening := len(c.history) == 0
	again := c.drop(m.Dropped)
	echo := c.last != nil
	for i, message := range m.Messages {
		h := &held{Message: message}
		c.history = append(c.history, h)
		if i < again {
			continue
		}
		echo = echo && message.Role == abi.RoleAssistant
		if echo {
			continue
		}
		if h.entry = r.message(c, message); h.entry == nil || message.Role == abi.RoleAssistant {
			continue
		}
		if c.expected != nil && h.entry.adopt(c.expected) {
			c.expected = nil
		} else if opening && r.task != nil {
			h.entry.adopt(r.task)
		}
	}
	if r.task != nil && r.task.Original == nil {
		r.task.merged = true // the request has it, in whatever form
	}
	c.last, c.expected, c.params = nil, nil, r.params
}

// drop takes back the agent's last message, and returns how many of the harness's followed it: those are told again.
func (c *conversation) drop(count uint32) (again int) {
	n := int(min(uint64(count), uint64(len(c.history))))
	if n == 0 {
		return 0
	}
	if e := c.history[len(c.history)-n].entry; e != nil {
		e.Passing = true
	}
	c.history = c.history[:len(c.history)-n]
	return n - 1
}

// message returns nil if m holds nothing but results.
func (r *reader) message(c *conversation, m abi.Message) *Entry {
	for _, result := range m.ToolResults {
		r.result(c, result)
	}
	if m.Text == "" && len(m.ToolCalls)+len(m.Images) == 0 {
		return nil
	}
	e := r.send(c, &Entry{Kind: Message, Role: m.Role, Text: m.Text, Images: len(m.Images)})
	for _, call := range m.ToolCalls {
		e.Calls = append(e.Calls, &Call{ToolCall: call})
		c.toTell.add(e.Calls[len(e.Calls)-1], call.ID, "")
	}
	return e
}

// adopt puts e in the place of a text that was meant for the model, if e holds that text.
func (e *Entry) adopt(meant *Entry) bool {
	text := strings.TrimSpace(meant.Text)
	if text == "" || !strings.Contains(e.Text, text) {
		return false
	}
	meant.merged, e.Hook = true, meant.Hook
	if meant.Original != nil && !meant.quoted {
		e.Original, meant.quoted = new(strings.Replace(e.Text, text, strings.TrimSpace(*meant.Original), 1)), true
	}
	return true
}

func (r *reader) reply(c *conversation, m abi.Message, a *Answer) {
	e := r.add(&Entry{Kind: Reply, Conversation: c.name, Role: abi.RoleAssistant, Text: m.Text, Answer: a})
	c.last, c.toRun, c.toFinish, c.toTell = e, waiting{}, waiting{}, waiting{}
	for _, written := range m.ToolCalls {
		call := &Call{}
		if early := r.early[written.ID]; early != nil {
			call, early.merged = early.Calls[0], true
			delete(r.early, written.ID)
		} else {
			c.toRun.add(call, written.ID, written.Name)
		}
		call.ToolCall = written
		c.toFinish.add(call, written.ID, written.Name)
		c.toTell.add(call, written.ID, "")
		e.Calls = append(e.Calls, call)
	}
}

// waiting finds a call by its id, or else by its name: some servers give no ids, or the same one to every call.
type waiting struct {
	queues map[key][]*Call
	taken  map[*Call]bool
}

type key struct {
	isID bool
	text string
}

func (w *waiting) add(c *Call, id, name string) {
	if w.queues == nil {
		w.queues, w.taken = map[key][]*Call{}, map[*Call]bool{}
	}
	for _, k := range []key{{true, id}, {false, name}} {
		w.queues[k] = append(w.queues[k], c)
	}
}

func (w *waiting) take(id, name string) *Call {
	for _, k := range []key{{true, id}, {false, name}} {
		for len(w.queues[k]) > 0 && (id != "" || !k.isID) {
			c := w.queues[k][0]
			w.queues[k] = w.queues[k][1:]
			if !w.taken[c] {
				w.taken[c] = true
				return c
			}
		}
	}
	return nil
}

func (w *waiting) remove(c *Call) {
	if w.taken != nil {
		w.taken[c] = true
	}
}

// hooked returns the call that a tool hook is about. One that no reply holds gets an entry of its own.
func (r *reader) hooked(c *conversation, among *waiting, told *abi.ToolCall) *Call {
	before := among == &c.toRun
	if early := r.early[told.ID]; early != nil && !before {
		return early.Calls[0]
	}
	call := among.take(told.ID, told.Name)
	if call == nil {
		call = &Call{ToolCall: *told}
		e := r.add(&Entry{Kind: Tool, Calls: []*Call{call}})
		if told.ID != "" {
			r.early[told.ID] = e
		} else if before {
			c.toFinish.add(call, "", told.Name)
		}
	}
	return call
}

func (r *reader) result(c *conversation, result abi.ToolResult) {
	call := c.toTell.take(result.CallID, "")
	if call == nil {
		call = &Call{ToolCall: abi.ToolCall{ID: result.CallID}}
		r.add(&Entry{Kind: Tool, Calls: []*Call{call}})
	}
	call.Output, call.IsError = &result.Output, result.IsError
	c.outputs = append(c.outputs, call)
}
