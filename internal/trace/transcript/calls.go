package transcript

import "github.com/cavesson-dev/cavesson/abi"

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
