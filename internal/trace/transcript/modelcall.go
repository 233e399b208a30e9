package transcript

import (
	"cmp"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// onSingleCall adds what a before_model decision changes for one call only. None of it joins the history.
func (r *reader) onSingleCall(c *conversation, d *abi.BeforeModelDecision) {
	once := func(e *Entry) { e.Hook, e.Withdrawn = abi.HookBeforeModel, true }
	if d.System != nil {
		once(r.addUnsent(c, &Entry{Kind: Prompt, Role: abi.RoleSystem, Text: *d.System, Original: new(c.system)}))
	}
	if d.AppendSystem != "" {
		once(r.addUnsent(c, &Entry{Kind: Prompt, Role: abi.RoleSystem, Text: d.AppendSystem}))
	}
	for _, m := range d.AppendOnce {
		if e := r.addMessage(c, m); e != nil {
			once(e)
		}
	}
	if d.Params != nil || d.Tools != nil {
		c.params = history.Params(c.params, d.Params)
		r.addAction(&Entry{Kind: Settings, Settings: &SettingsChange{Params: d.Params, Offered: d.Tools}})
	}
}

// onReplyEdit makes the conversation's latest reply say what the agent got.
func (r *reader) onReplyEdit(c *conversation, reply abi.Message, d *abi.AfterModelDecision) {
	e, edited := c.last, history.Reply(reply, d, r.event.Turn)
	if edited.Text != reply.Text {
		e.Text, e.Original = edited.Text, &reply.Text
		e.Hook, e.Edited = abi.HookAfterModel, true
	}
	if slices.Equal(edited.ToolCalls, reply.ToolCalls) {
		return
	}
	e.Hook, e.Edited, e.Calls, e.OriginalCalls = abi.HookAfterModel, true, nil, &reply.ToolCalls
	c.forgetCalls()
	for _, written := range edited.ToolCalls {
		call := &Call{ToolCall: written, ByHarness: !slices.Contains(reply.ToolCalls, written)}
		isOld := func(old abi.ToolCall) bool { return old.ID == written.ID && old.Command == written.Command }
		if written.Kind == abi.ToolKindShell && !slices.ContainsFunc(reply.ToolCalls, isOld) { // the gateway wrote its arguments
			call.Name, call.Arguments = cmp.Or(call.Name, "bash"), `{"command":`+wire.Quote(call.Command)+`}`
		}
		c.toRun.add(call, call.ID, call.Name)
		c.toFinish.add(call, call.ID, call.Name)
		c.toReport.add(call, call.ID, "")
		e.Calls = append(e.Calls, call)
	}
}
