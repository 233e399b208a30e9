package transcript

import (
	"cmp"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// This file adds a harness's decisions to the transcript. modelcall.go has those that edit a request or a reply.

func (r *reader) onDecision(d *abi.Decision) {
	for _, note := range d.Notes {
		r.addAction(&Entry{Kind: Note, Text: note})
	}
	c := r.conversation(r.event.Conversation)
	switch {
	case d.End != nil: // a decision that ends the episode has no other effect
		r.addAction(&Entry{Kind: Ending, Text: *d.End})
	case d.Start != nil:
		r.onStart(d.Start)
	case d.BeforeModel != nil:
		r.onBeforeModel(c, d.BeforeModel)
	case d.AfterModel != nil && d.AfterModel.Retry != nil && c.last != nil:
		c.last.Hook = abi.HookAfterModel
		c.forgetCalls()
		r.expect(c, *d.AfterModel.Retry)
	case d.AfterModel != nil && c.last != nil && r.event.AfterModel != nil && r.event.AfterModel.Reply != nil:
		r.onReplyEdit(c, *r.event.AfterModel.Reply, d.AfterModel)
	case d.BeforeTool != nil && r.call != nil:
		r.onBeforeTool(c, d.BeforeTool)
	case d.AfterTool != nil && r.call != nil && r.call.Output != nil:
		r.call.editOutput(d.AfterTool)
	case d.Stop != nil && d.Stop.ContinueWith != nil:
		r.expect(c, *d.Stop.ContinueWith)
	}
}

// onStart applies the start hook's decision. Its edits to the system prompt are not applied here: they come in a [trace.Prompt].
func (r *reader) onStart(d *abi.StartDecision) {
	r.params = history.Params(r.params, d.Params)
	if len(d.Tools)+len(d.HideTools) > 0 || d.Params != nil {
		r.addAction(&Entry{Kind: Settings, Settings: &SettingsChange{Tools: d.Tools, Hidden: d.HideTools, Params: d.Params}})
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

// expect adds an entry for a harness's message that the agent has yet to pass on. A copy in the next request replaces the entry.
func (r *reader) expect(c *conversation, text string) {
	if strings.TrimSpace(text) != "" {
		c.expected = r.addAction(&Entry{Kind: Message, Role: abi.RoleUser, Text: text, Unsent: true})
	}
}

func (r *reader) onBeforeTool(c *conversation, d *abi.BeforeToolDecision) {
	call := r.call
	call.Rewritten, call.Denied, call.Answered = cmp.Or(d.Command, d.Arguments), d.Deny != nil, d.Answer != nil
	if output := cmp.Or(d.Deny, d.Answer); output != nil {
		call.Output, call.IsError = output, call.Denied
		c.toFinish.remove(call)
	}
}

func (c *Call) editOutput(d *abi.AfterToolDecision) {
	if output := history.Output(*c.Output, d); output != *c.Output {
		c.Original, c.Written, c.Output = c.Output, &output, &output
	}
}
