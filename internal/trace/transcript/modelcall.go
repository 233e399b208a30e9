package transcript

import (
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

func (r *reader) onBeforeModel(c *conversation, d *abi.BeforeModelDecision) {
	for _, e := range d.Edits {
		if e.From > e.To || uint64(e.To) > uint64(len(c.history)) {
			return // the edit's range is invalid, so the gateway did not apply it either
		}
		span := &HistoryEdit{From: int(e.From), Added: e.Messages}
		for _, h := range c.history[e.From:e.To] {
			span.Removed = append(span.Removed, h.Message)
		}
		added := make([]*historyItem, len(e.Messages))
		for i, m := range e.Messages {
			added[i] = &historyItem{Message: m}
		}
		c.history = slices.Replace(c.history, int(e.From), int(e.To), added...)
		r.addUnsent(c, &Entry{Kind: History, Hook: abi.HookBeforeModel, Span: span})
	}
	for _, m := range d.Append {
		c.history = append(c.history, &historyItem{Message: m})
		if e := r.addMessage(c, m); e != nil {
			e.Hook = abi.HookBeforeModel
		}
	}
	r.onSingleCall(c, d)
}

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
		if call.ByHarness {
			call.ToolCall = agenttool.Written(written, reply.ToolCalls)
		}
		c.toRun.add(call, call.ID, call.Name)
		c.toFinish.add(call, call.ID, call.Name)
		c.toReport.add(call, call.ID, "")
		e.Calls = append(e.Calls, call)
	}
}
