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
