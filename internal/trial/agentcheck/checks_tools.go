package agentcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

var lookUpTool = abi.Tool{
	Name: "look_up", Description: "a-description", Schema: `{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`,
}

func lookUp(word string) reply {
	return uses(abi.ToolCall{Name: lookUpTool.Name, Arguments: `{"word":"` + word + `"}`})
}

// slowTool is a harness's tool that takes its time, as it does when its own model call meets an outage.
func (s *suite) slowTool() *scenario {
	return &scenario{
		replies: []reply{lookUp("known")},
		decide: func(e *abi.Event) *abi.Decision {
			switch {
			case e.Start != nil:
				return &abi.Decision{Start: &abi.StartDecision{Tools: []abi.Tool{lookUpTool}}}
			case e.BeforeTool != nil:
				time.Sleep(s.Slow)
				return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new("a-definition")}}
			}
			return nil
		},
		checks: []check{{"slow-tool", "the agent waits for a harness's tool", func(o *outcome) error {
			if err := o.finished(); err != nil {
				return err
			}
			return o.plainly("a-definition")
		}}},
	}
}

// ownTools has the harness define a tool, and hide all of the agent's.
func (s *suite) ownTools() *scenario {
	tool := lookUpTool
	return &scenario{
		replies: []reply{lookUp("known"), lookUp("other")},
		decide: func(e *abi.Event) *abi.Decision {
			switch {
			case e.Start != nil:
				return &abi.Decision{Start: &abi.StartDecision{Tools: []abi.Tool{tool}, HideTools: e.Start.Tools}}
			case e.BeforeTool != nil && mentions(e.BeforeTool, "known"):
				return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new("a-definition")}}
			case e.BeforeTool != nil:
				return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Deny: new("no-such-word")}}
			}
			return nil
		},
		checks: []check{
			{"harness-tools", "the model is offered a harness's tool, and gets its answer or denial", func(o *outcome) error {
				c, n := o.before("known").BeforeTool, len(o.fired(abi.HookBeforeTool))
				return cmp.Or(expect(strings.Contains(o.first().Body, tool.Description), "the first request does not describe the tool"),
					expect(c.Name == tool.Name && n == 2, "before_tool fired %d times, first for %q", n, c.Name),
					o.plainly("a-definition"), o.told("no-such-word"), o.finished())
			}},
			{"hide-tools", "start hides the agent's tools from the model", func(o *outcome) error {
				left := slices.DeleteFunc(slices.Clone(o.first().Tools), func(t wire.Tool) bool { return strings.Contains(t.Raw, tool.Name) })
				if len(left) > 0 {
					return fmt.Errorf("the model is still offered %q", left[0].Name)
				}
				return expect(len(o.requests) > 0, "there was no request")
			}},
		},
	}
}

func (s *suite) fileTools() *scenario {
	sc := &scenario{decide: func(e *abi.Event) *abi.Decision {
		switch {
		case e.BeforeTool != nil && mentions(e.BeforeTool, "original.txt"):
			return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Arguments: new(strings.ReplaceAll(e.BeforeTool.Arguments, "original.txt", "moved.txt"))}}
		case e.AfterTool != nil && mentions(e.AfterTool.Call, "second.txt"):
			return &abi.Decision{AfterTool: &abi.AfterToolDecision{Output: new("other-content")}}
		}
		return nil
	}}
	if s.drill.Read != nil {
		sc.replies = append(sc.replies, uses(s.drill.Read(workdir+"/second.txt")))
		sc.checks = append(sc.checks, check{"read-tool", "a file is read as kind read, and after_tool replaces what it holds", func(o *outcome) error {
			told := o.after("second.txt").AfterTool
			return cmp.Or(expect(told.Call.Kind == abi.ToolKindRead && strings.Contains(told.Output, "the second file"), "it was told %v and %q", told.Call.Kind, told.Output),
				o.told("other-content"), expect(!o.sent("the second file"), "the model still got the file"))
		}})
	}
	if s.drill.Write != nil {
		sc.replies = append(sc.replies, uses(s.drill.Write(workdir+"/original.txt", "text\n")))
		sc.checks = append(sc.checks, check{"edit-tool", "a file is written as kind edit, and before_tool rewrites the arguments", func(o *outcome) error {
			c := o.before("original.txt").BeforeTool
			return cmp.Or(expect(c.Kind == abi.ToolKindEdit, "it was told %+v", *c), expect(o.made("moved.txt") && !o.made("original.txt"), "the new arguments were not used"))
		}})
	}
	return sc
}

func (s *suite) subAgent() *scenario {
	const errand = "Run the errand."
	sc := &scenario{rules: []rule{{errand, runs("touch by-sub-agent", "touch denied")}}}
	for _, c := range s.drill.Delegate(errand) {
		sc.replies = append(sc.replies, uses(c))
	}
	sc.decide = byCommand(map[string]*abi.BeforeToolDecision{"touch denied": {Deny: new("a-denial")}}, nil)
	sc.checks = []check{{"sub-agents", "a sub-agent's calls are counted, and fire tool hooks only, marked as its own", func(o *outcome) error {
		e, u := o.before("by-sub-agent"), o.Usage
		marked := slices.DeleteFunc(slices.Clone(o.events), func(e *abi.Event) bool { return !e.SubAgent })
		turns := len(o.fired(abi.HookBeforeModel))
		return cmp.Or(
			expect(e.SubAgent && e.Conversation == "sub-1" && len(marked) == 3, "%d events are marked, and its first is in %q", len(marked), e.Conversation),
			expect(o.made("by-sub-agent") && !o.made("denied"), "the decisions were not carried out"),
			expect(u.SubAgentCalls >= 3 && turns == u.ModelCalls-u.SubAgentCalls-u.SideCalls, "%d of %d calls count as its own, and %d as turns", u.SubAgentCalls, u.ModelCalls, turns),
			o.finished(),
		)
	}}}
	return sc
}
