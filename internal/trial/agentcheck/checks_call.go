package agentcheck

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// singleCalls returns a scenario whose decisions each change one model call: the first's prompt and reply, and the second's tools.
func (s *suite) singleCalls() *scenario {
	first := calling(shell("touch replaced"), shell("touch removed"))
	first.Text = "model-words"
	last := reply{Text: "model-ending"} // twice, since Codex sends the second reply back as two, and the script counts replies
	sc := &scenario{afterModel: true, replies: []reply{first, calling(s.ownShell("touch not-offered")), last, last}}
	tools, harnessTools := new(abi.ToolList), []string{"look_usual", "look_hidden", "look_added"}
	if s.agent.ToolHooks() {
		sc.start = &abi.StartDecision{Tools: []abi.Tool{{Name: "look_usual"}, {Name: "look_hidden"}}, HideTools: []string{"look_hidden"}}
		tools.Keep, tools.Add = []string{"look_usual", "look_hidden"}, []abi.Tool{{Name: "look_added"}}
		for _, name := range harnessTools {
			sc.replies[1].Calls = append(sc.replies[1].Calls, call{name, "{}"})
		}
	}
	sc.decide = func(e *abi.Event) *abi.Decision {
		switch {
		case e.BeforeModel != nil && e.Turn == 1:
			once := []abi.Message{{Role: abi.RoleUser, Text: "once-message"}}
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{AppendOnce: once, AppendSystem: "once-system"}}
		case e.BeforeModel != nil && e.Turn == 2:
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Tools: tools}}
		case e.BeforeTool != nil && slices.Contains(harnessTools, e.BeforeTool.Name):
			return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new("answer of " + e.BeforeTool.Name)}}
		case e.AfterModel != nil && e.AfterModel.Reply != nil:
			return &abi.Decision{AfterModel: editReply(e.AfterModel.Reply)}
		}
		return nil
	}
	sc.checks = []check{
		{"before_model-once", "before_model changes the prompt of one call", func(o *outcome) {
			for _, text := range []string{"once-message", "once-system"} {
				o.expect(strings.Contains(o.first().Body, text) && !strings.Contains(o.last().Body, text), "%q is not in just one call", text)
			}
		}},
		{"before_model-tools", "before_model chooses the tools of one call, and no other runs", func(o *outcome) {
			listed := len(tools.Keep) + len(tools.Add)
			o.expect(len(o.request(1).Tools) == listed && len(o.last().Tools) == len(o.first().Tools), "other tools were offered")
			o.expect(!o.made("not-offered"), "a tool that was not offered ran")
			o.expectResult("is not available")
			for _, name := range harnessTools[:listed] {
				o.expectOrdinaryResult("answer of " + name)
			}
		}},
		{"after_model-edit", "after_model edits a reply's text and calls", func(o *outcome) {
			o.expectResult("changed-42")
			o.expectResult("written-42")
			o.expect(!o.made("replaced") && !o.made("removed"), "the model's own calls ran")
			o.expect(o.sent("edited-words") && !o.sent("model-words"), "the history has the model's own text")
			o.expectFinished()
			o.expect(!s.agent.ToolHooks() || o.changes.Final == "edited-ending", "the final text is %q", o.changes.Final)
			if o.Events != nil && len(o.Events.Mismatches) > 0 {
				o.expect(false, "%s", o.Events.Mismatches[0])
			}
		}},
	}
	return sc
}

// editReply returns the harness's edit of a reply in [suite.singleCalls], or nil.
func editReply(reply *abi.Message) *abi.AfterModelDecision {
	switch {
	case reply.Text == "model-ending":
		return &abi.AfterModelDecision{Text: new("edited-ending")}
	case reply.Text != "model-words" || len(reply.ToolCalls) == 0:
		return nil
	}
	changed := reply.ToolCalls[0]
	changed.Kind, changed.Command = abi.ToolKindShell, "echo changed-$((6*7))"
	calls := []abi.ToolCall{changed, {Kind: abi.ToolKindShell, Command: "echo written-$((6*7))"}}
	return &abi.AfterModelDecision{Text: new("edited-words"), ToolCalls: &abi.ToolCallList{Calls: calls}}
}

// ownShell returns a call to the agent's shell tool, for a request from which the scripted model cannot learn that tool's name.
func (s *suite) ownShell(line string) abi.ToolCall {
	if slices.Contains(s.agent.Tools(), agenttool.ScriptTool) {
		return abi.ToolCall{Name: agenttool.ScriptTool, Arguments: `text(await tools.exec_command({"cmd":` + wire.Quote(line) + `}));`}
	}
	var tools []wire.Tool
	for _, name := range s.agent.Tools() {
		tools = append(tools, wire.Tool{Name: name})
	}
	return agenttool.Adapt(shell(line), tools)
}
