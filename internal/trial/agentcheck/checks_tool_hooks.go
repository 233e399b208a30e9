package agentcheck

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

func (s *suite) toolHooks() []*scenario {
	all := []*scenario{beforeTool(), afterTool(), s.ownTools(), s.slowTool(), s.fileTools(), stops()}
	if s.drill.Delegate != nil {
		all = append(all, s.subAgent())
	}
	return all
}

// byCommand decides for each shell line that is a key.
func byCommand(before map[string]*abi.BeforeToolDecision, after map[string]*abi.AfterToolDecision) func(*abi.Event) *abi.Decision {
	return func(e *abi.Event) *abi.Decision {
		switch {
		case e.BeforeTool != nil:
			return &abi.Decision{BeforeTool: before[e.BeforeTool.Command]}
		case e.AfterTool != nil:
			return &abi.Decision{AfterTool: after[e.AfterTool.Call.Command]}
		}
		return nil
	}
}

// The commands compute what they print, so that only their output can hold it.
func beforeTool() *scenario {
	const allowed, left, right = `[[ bash ]] && echo "allowed-$((6*7))"`, "echo left-$((6*7))", "touch right"
	skipped := func(o *outcome, file, text string) error {
		return cmp.Or(o.told(text), expect(!o.made(file), "the command ran"), expect(o.after(file).Hook == 0, "after_tool fired for it"))
	}
	return &scenario{
		replies: append(runs(allowed, "touch original", "touch denied", "touch answered"), uses(shell(left), shell(right))),
		decide: byCommand(map[string]*abi.BeforeToolDecision{
			"touch original": {Command: new("touch rewritten")}, "touch denied": {Deny: new("a-denial")},
			"touch answered": {Answer: new("an-answer")}, right: {Deny: new("right-denied")},
		}, nil),
		checks: []check{
			{"before_tool", "before_tool sees a shell line as the model wrote it", func(o *outcome) error {
				c, n := o.before("allowed").BeforeTool, len(o.fired(abi.HookBeforeTool))
				return cmp.Or(expect(c.Kind == abi.ToolKindShell && c.Command == allowed, "it was told %+v", *c), o.told("allowed-42"), expect(n == 6, "it fired %d times for 6 calls", n))
			}},
			{"before_tool-rewrite", "before_tool rewrites a shell line", func(o *outcome) error {
				return cmp.Or(expect(o.made("rewritten") && !o.made("original"), "the new line did not run alone"),
					expect(o.after("rewritten").Hook != 0, "after_tool was not told the new line"))
			}},
			{"before_tool-deny", "before_tool denies a call", func(o *outcome) error { return skipped(o, "denied", "a-denial") }},
			{"before_tool-answer", "before_tool answers a call", func(o *outcome) error { return skipped(o, "answered", "an-answer") }},
			{"answer-is-output", "the model gets that answer as output, not as an error", func(o *outcome) error { return o.plainly("an-answer") }},
			{"parallel-calls", "parallel calls each get their own decision", func(o *outcome) error {
				return cmp.Or(o.told("left-42"), skipped(o, "right", "right-denied"), o.finished())
			}},
		},
	}
}

func afterTool() *scenario {
	const hidden, kept, failing = "echo hidden-$((6*7))", "echo kept-$((6*7))", "echo failing-$((6*7)) >&2; (exit 3)"
	saw := func(o *outcome, word string, exit int32) error {
		told := o.after(word).AfterTool
		return expect(told.Call.Kind == abi.ToolKindShell && strings.TrimSpace(told.Output) == word+"-42" && told.ExitCode == exit,
			"it was told %q and exit code %d", told.Output, told.ExitCode)
	}
	replaced := func(o *outcome, old, now string) error {
		return cmp.Or(o.told(now), expect(!o.sent(old), "the model still got the output"))
	}
	return &scenario{
		replies: runs(hidden, kept, failing),
		decide: byCommand(nil, map[string]*abi.AfterToolDecision{
			hidden: {Output: new("a-replacement")}, kept: {Append: "an-addition"}, failing: {Output: new("another-text")},
		}),
		checks: []check{
			{"after_tool", "after_tool sees a command's own output", func(o *outcome) error { return saw(o, "hidden", 0) }},
			{"after_tool-exit-code", "and a failed command's, with its exit code", func(o *outcome) error { return saw(o, "failing", 3) }},
			{"after_tool-replace", "after_tool replaces output, a failed command's too", func(o *outcome) error {
				return cmp.Or(replaced(o, "hidden-42", "a-replacement"), replaced(o, "failing-42", "another-text"))
			}},
			{"replacement-is-output", "the model gets that as output, not as an error", func(o *outcome) error { return o.plainly("a-replacement") }},
			{"after_tool-append", "after_tool adds to output", func(o *outcome) error { return cmp.Or(o.told("kept-42"), o.told("an-addition"), o.finished()) }},
		},
	}
}

func stops() *scenario {
	const refusals = 12 // more than any agent allows by default
	return &scenario{
		replies: []reply{{Text: "first-try"}},
		decide: func(e *abi.Event) *abi.Decision {
			if e.Stop != nil && e.Stop.Refused < refusals {
				return &abi.Decision{Stop: &abi.StopDecision{ContinueWith: new("not-yet")}}
			}
			return nil
		},
		checks: []check{{"stop", "stop sees the final text, and sends the agent back any number of times", func(o *outcome) error {
			fired, n := o.fired(abi.HookStop), strings.Count(o.last().Body, "not-yet")
			if len(fired) != refusals+1 || n < refusals {
				return fmt.Errorf("it fired %d times, and the model was sent back %d times of %d", len(fired), n, refusals)
			}
			first, last := fired[0].Stop.FinalText, fired[refusals].Stop.FinalText
			return cmp.Or(expect(first == "first-try" && last == "Done.", "it was told %q, and at last %q", first, last), o.finished())
		}}},
	}
}
