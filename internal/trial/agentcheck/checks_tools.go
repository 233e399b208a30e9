package agentcheck

import (
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

// toolHooks returns the scenarios for before_tool, after_tool and stop. Their commands compute what they print, such as
// 42 from $((6*7)), so that a check which finds that text has found the output and not the command.
func (s *suite) toolHooks() []*scenario {
	all := []*scenario{beforeTool(), afterTool(), harnessTools(), s.slowTool(), s.fileTools(), refusedStops()}
	if s.fixtures.Delegate != nil {
		all = append(all, s.subAgent())
	}
	return all
}

func beforeTool() *scenario {
	const allowed, left, right = `[[ bash ]] && echo "allowed-$((6*7))"`, "echo left-$((6*7))", "touch right"
	expectSkipped := func(o *outcome, file, text string) {
		o.expectResult(text)
		o.expect(!o.made(file), "the command ran")
		o.expect(o.after(file).Hook == 0, "after_tool fired for it")
	}
	return &scenario{
		replies: append(running(allowed, "touch original", "touch denied", "touch answered"), calling(shell(left), shell(right))),
		before: map[string]*abi.BeforeToolDecision{
			"touch original": {Command: new("touch rewritten")}, "touch denied": {Deny: new("a-denial")},
			"touch answered": {Answer: new("an-answer")}, right: {Deny: new("right-denied")},
		},
		checks: []check{
			{"before_tool", "before_tool sees a shell line as the model wrote it", func(o *outcome) {
				c, n := o.before("allowed").BeforeTool, len(o.fired(abi.HookBeforeTool))
				o.expect(c.Kind == abi.ToolKindShell && c.Command == allowed, "it was told %+v", *c)
				o.expectResult("allowed-42")
				o.expect(n == 6, "it fired %d times for 6 calls", n)
			}},
			{"before_tool-rewrite", "before_tool rewrites a shell line", func(o *outcome) {
				o.expect(o.made("rewritten") && !o.made("original"), "the new line did not run alone")
				o.expect(o.after("rewritten").Hook != 0, "after_tool was not told the new line")
			}},
			{"before_tool-deny", "before_tool denies a call", func(o *outcome) { expectSkipped(o, "denied", "a-denial") }},
			{"before_tool-answer", "before_tool answers a call", func(o *outcome) { expectSkipped(o, "answered", "an-answer") }},
			{"answer-is-output", "the model gets that answer as output, not as an error", func(o *outcome) { o.expectOrdinaryResult("an-answer") }},
			{"parallel-calls", "parallel calls each get their own decision", func(o *outcome) {
				o.expectResult("left-42")
				expectSkipped(o, "right", "right-denied")
				o.expectFinished()
			}},
		},
	}
}

func afterTool() *scenario {
	const hidden, kept, failing = "echo hidden-$((6*7))", "echo kept-$((6*7))", "echo failing-$((6*7)) >&2; (exit 3)"
	expectEvent := func(o *outcome, word string, exit int32) {
		e := o.after(word).AfterTool
		o.expect(e.Call.Kind == abi.ToolKindShell && strings.TrimSpace(e.Output) == word+"-42" && e.ExitCode == exit,
			"it was told %q and exit code %d", e.Output, e.ExitCode)
	}
	expectReplaced := func(o *outcome, output, replacement string) {
		o.expectResult(replacement)
		o.expect(!o.sent(output), "the model still got the output")
	}
	return &scenario{
		replies: running(hidden, kept, failing),
		after: map[string]*abi.AfterToolDecision{
			hidden: {Output: new("a-replacement")}, kept: {Append: "an-addition"}, failing: {Output: new("another-text")},
		},
		checks: []check{
			{"after_tool", "after_tool sees a command's own output", func(o *outcome) { expectEvent(o, "hidden", 0) }},
			{"after_tool-exit-code", "and a failed command's, with its exit code", func(o *outcome) { expectEvent(o, "failing", 3) }},
			{"after_tool-replace", "after_tool replaces output, a failed command's too", func(o *outcome) {
				expectReplaced(o, "hidden-42", "a-replacement")
				expectReplaced(o, "failing-42", "another-text")
			}},
			{"replacement-is-output", "the model gets that as output, not as an error", func(o *outcome) { o.expectOrdinaryResult("a-replacement") }},
			{"after_tool-append", "after_tool adds to output", func(o *outcome) {
				o.expectResult("kept-42")
				o.expectResult("an-addition")
				o.expectFinished()
			}},
		},
	}
}

var lookUpTool = abi.Tool{
	Name: "look_up", Description: "a-description", Schema: `{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`,
}

func lookUp(word string) reply {
	return calling(adapter.Call(lookUpTool.Name, adapter.Object{"word": word}))
}

// harnessTools returns a scenario in which the harness defines a tool, and hides all of the agent's.
func harnessTools() *scenario {
	return &scenario{
		replies: []reply{lookUp("known"), lookUp("other")},
		decide: func(e *abi.Event) *abi.Decision {
			switch {
			case e.Start != nil:
				return &abi.Decision{Start: &abi.StartDecision{Tools: []abi.Tool{lookUpTool}, HideTools: e.Start.Tools}}
			case e.BeforeTool != nil && mentions(e.BeforeTool, "known"):
				return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new("a-definition")}}
			case e.BeforeTool != nil:
				return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Deny: new("no-such-word")}}
			}
			return nil
		},
		checks: []check{
			{"harness-tools", "the model is offered a harness's tool, and gets its answer or denial", func(o *outcome) {
				c, n := o.before("known").BeforeTool, len(o.fired(abi.HookBeforeTool))
				o.expect(strings.Contains(o.first().Body, lookUpTool.Description), "the first request does not describe the tool")
				o.expect(c.Name == lookUpTool.Name && n == 2, "before_tool fired %d times, first for %q", n, c.Name)
				o.expectOrdinaryResult("a-definition")
				o.expectResult("no-such-word")
				o.expectFinished()
			}},
			{"hide-tools", "start hides the agent's tools from the model", func(o *outcome) {
				for _, offered := range o.first().Tools {
					o.expect(strings.Contains(offered.Raw, lookUpTool.Name), "the model is still offered %q", offered.Name)
				}
				o.expect(len(o.requests) > 0, "there was no request")
			}},
		},
	}
}

// slowTool returns a scenario in which a harness's tool takes long, as it does when its own model call meets an outage.
func (s *suite) slowTool() *scenario {
	return &scenario{
		replies: []reply{lookUp("known")}, start: &abi.StartDecision{Tools: []abi.Tool{lookUpTool}},
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeTool == nil {
				return nil
			}
			time.Sleep(s.Slow)
			return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new("a-definition")}}
		},
		checks: []check{{"slow-tool", "the agent waits for a harness's tool", func(o *outcome) {
			o.expectFinished()
			o.expectOrdinaryResult("a-definition")
		}}},
	}
}

func (s *suite) fileTools() *scenario {
	sc := &scenario{decide: func(e *abi.Event) *abi.Decision {
		switch {
		case e.BeforeTool != nil && mentions(e.BeforeTool, "original.txt"):
			arguments := strings.ReplaceAll(e.BeforeTool.Arguments, "original.txt", "moved.txt")
			return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Arguments: &arguments}}
		case e.AfterTool != nil && mentions(e.AfterTool.Call, "second.txt"):
			return &abi.Decision{AfterTool: &abi.AfterToolDecision{Output: new("other-content")}}
		}
		return nil
	}}
	if s.fixtures.Read != nil {
		sc.replies = append(sc.replies, calling(s.fixtures.Read(workdir+"/second.txt")))
		sc.checks = append(sc.checks, check{"read-tool", "a file is read as kind read, and after_tool replaces what it holds", func(o *outcome) {
			e := o.after("second.txt").AfterTool
			o.expect(e.Call.Kind == abi.ToolKindRead && strings.Contains(e.Output, "the second file"), "it was told %v and %q", e.Call.Kind, e.Output)
			o.expectResult("other-content")
			o.expect(!o.sent("the second file"), "the model still got the file")
		}})
	}
	if s.fixtures.Write != nil {
		sc.replies = append(sc.replies, calling(s.fixtures.Write(workdir+"/original.txt", "text\n")))
		sc.checks = append(sc.checks, check{"edit-tool", "a file is written as kind edit, and before_tool rewrites the arguments", func(o *outcome) {
			c := o.before("original.txt").BeforeTool
			o.expect(c.Kind == abi.ToolKindEdit, "it was told %+v", *c)
			o.expect(o.made("moved.txt") && !o.made("original.txt"), "the new arguments were not used")
		}})
	}
	return sc
}

func refusedStops() *scenario {
	const refusals = 12 // more refused stops than any agent allows by default
	return &scenario{
		replies: []reply{{Text: "first-try"}},
		decide: func(e *abi.Event) *abi.Decision {
			if e.Stop != nil && e.Stop.Refused < refusals {
				return &abi.Decision{Stop: &abi.StopDecision{ContinueWith: new("not-yet")}}
			}
			return nil
		},
		checks: []check{{"stop", "stop sees the final text, and sends the agent back any number of times", func(o *outcome) {
			fired, n := o.fired(abi.HookStop), strings.Count(o.last().Body, "not-yet")
			if len(fired) != refusals+1 || n < refusals {
				o.expect(false, "it fired %d times, and the model was sent back %d times of %d", len(fired), n, refusals)
				return
			}
			first, last := fired[0].Stop.FinalText, fired[refusals].Stop.FinalText
			o.expect(first == "first-try" && last == "Done.", "it was told %q, and at last %q", first, last)
			o.expectFinished()
		}}},
	}
}

func (s *suite) subAgent() *scenario {
	const errand = "Run the errand."
	sc := &scenario{
		rules:  []rule{{errand, running("touch by-sub-agent", "touch denied")}},
		before: map[string]*abi.BeforeToolDecision{"touch denied": {Deny: new("a-denial")}},
	}
	for _, c := range s.fixtures.Delegate(errand) {
		sc.replies = append(sc.replies, calling(c))
	}
	sc.checks = []check{{"sub-agents", "a sub-agent's calls are counted, and fire tool hooks only, marked as its own", func(o *outcome) {
		e := o.before("by-sub-agent")
		marked := len(slices.DeleteFunc(slices.Clone(o.events), func(e *abi.Event) bool { return !e.SubAgent }))
		o.expect(e.SubAgent && e.Conversation == "sub-1" && marked == 3, "%d events are marked, and its first is in %q", marked, e.Conversation)
		o.expect(o.made("by-sub-agent") && !o.made("denied"), "the decisions were not carried out")
		u, turns := o.Usage, len(o.fired(abi.HookBeforeModel))
		o.expect(u.SubAgentCalls >= 3 && turns == u.ModelCalls-u.SubAgentCalls-u.SideCalls,
			"%d of %d calls count as its own, and %d as turns", u.SubAgentCalls, u.ModelCalls, turns)
		o.expectFinished()
	}}}
	return sc
}
