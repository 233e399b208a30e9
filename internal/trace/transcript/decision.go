package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

func (r *reader) decided(d *abi.Decision) {
	for _, note := range d.Notes {
		r.act(&Entry{Kind: Note, Text: note})
	}
	c := r.conversation(r.event.Conversation)
	switch {
	case d.End != nil: // nothing else is carried out
		r.act(&Entry{Kind: Ending, Text: *d.End})
	case d.Start != nil:
		r.start(d.Start)
	case d.BeforeModel != nil:
		r.edit(c, d.BeforeModel)
	case d.AfterModel != nil && d.AfterModel.Retry != nil && c.last != nil:
		c.last.Hook, c.toRun, c.toFinish, c.toTell = abi.HookAfterModel, waiting{}, waiting{}, waiting{}
		r.expect(c, *d.AfterModel.Retry)
	case d.BeforeTool != nil && r.call != nil:
		r.guard(c, d.BeforeTool)
	case d.AfterTool != nil && r.call != nil && r.call.Output != nil:
		r.call.edit(d.AfterTool)
	case d.Stop != nil && d.Stop.ContinueWith != nil:
		r.expect(c, *d.Stop.ContinueWith)
	}
}

// start leaves the system prompt to its own record.
func (r *reader) start(d *abi.StartDecision) {
	r.params = history.Params(r.params, d.Params)
	if len(d.Tools)+len(d.HideTools) > 0 || d.Params != nil {
		r.act(&Entry{Kind: Settings, Settings: &Setup{d.Tools, d.HideTools, d.Params}})
	}
	if r.task == nil {
		return
	}
	text := *cmp.Or(d.Task, &r.task.Text)
	if d.AppendTask != "" {
		text = strings.TrimRight(text, "\n") + "\n\n" + d.AppendTask
	}
	if text != r.task.Text {
		r.task.Original = new(r.task.Text)
		r.task.Text, r.task.Hook = text, abi.HookStart
	}
}

// expect adds a message that the agent has yet to pass on. It stays if the next request does not hold it.
func (r *reader) expect(c *conversation, text string) {
	if strings.TrimSpace(text) != "" {
		c.expected = r.act(&Entry{Kind: Message, Role: abi.RoleUser, Text: text, Unsent: true})
	}
}

func (r *reader) edit(c *conversation, d *abi.BeforeModelDecision) {
	for _, e := range d.Edits {
		if e.From > e.To || uint64(e.To) > uint64(len(c.history)) {
			return // the gateway refused it too
		}
		span, added := &Span{From: int(e.From), Added: e.Messages}, make([]*held, len(e.Messages))
		for _, h := range c.history[e.From:e.To] {
			span.Removed = append(span.Removed, h.Message)
		}
		for i, m := range e.Messages {
			added[i] = &held{Message: m}
		}
		c.history = slices.Replace(c.history, int(e.From), int(e.To), added...)
		r.send(c, &Entry{Kind: History, Hook: abi.HookBeforeModel, Span: span})
	}
	for _, m := range d.Append {
		c.history = append(c.history, &held{Message: m})
		if e := r.message(c, m); e != nil {
			e.Hook = abi.HookBeforeModel
		}
	}
	if d.Params != nil {
		c.params = history.Params(c.params, d.Params)
		r.act(&Entry{Kind: Settings, Settings: &Setup{Params: d.Params}})
	}
}

func (r *reader) guard(c *conversation, d *abi.BeforeToolDecision) {
	call := r.call
	call.Rewritten, call.Denied, call.Answered = cmp.Or(d.Command, d.Arguments), d.Deny != nil, d.Answer != nil
	if output := cmp.Or(d.Deny, d.Answer); output != nil {
		call.Output, call.IsError = output, call.Denied
		c.toFinish.remove(call)
	}
}

func (c *Call) edit(d *abi.AfterToolDecision) {
	if output := history.Output(*c.Output, d); output != *c.Output {
		c.Original, c.Written, c.Output = c.Output, &output, &output
	}
}
