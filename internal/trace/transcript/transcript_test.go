package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
)

// outline writes a line for each entry and call.
func outline(s *transcript.Transcript) string {
	var b strings.Builder
	tell := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&b, format, args...)
		}
	}
	text := func(label string, s *string) {
		if s != nil {
			fmt.Fprintf(&b, " %s %q", label, *s)
		}
	}
	for _, e := range s.Entries {
		tell(true, "\n%s %s", e.Conversation, e.Kind)
		tell(e.Text != "", " %q", e.Text)
		tell(e.Hook != 0, " by %v", e.Hook)
		text("was", e.Original)
		tell(e.Unsent, " unsent")
		tell(e.Withdrawn, " passing")
		if e.Span != nil {
			tell(true, " -%d +%d", len(e.Span.Removed), len(e.Span.Added))
		}
		for _, c := range e.Calls {
			tell(true, "\n  %q", c.Command)
			text("ran as", c.Rewritten)
			tell(c.Denied, " denied")
			text("gave", c.Output)
			text("was", c.Original)
			tell(c.Sent, " sent")
		}
	}
	return b.String()
}

func TestRead(t *testing.T) {
	a, b := st.Bash("x", "a"), st.Bash("x", "b")
	dropping := st.Request(st.User("Hurry."), st.Says("ok"), st.User("1 left"))
	dropping.BeforeModel.Dropped = 2
	for name, c := range map[string]struct {
		records []any
		want    string
	}{
		"every edit": {st.Busy(""), `
main effect by start
main note "briefed" by start
main settings by start
main prompt "You code well." by start was "You code."
main message "Task: Fix it.\n\nBe brief." by start was "Task: Fix it."
main reply "Looking."
  "make" ran as "make -s" gave "short" was "long" sent
  "rm x" denied gave "No." sent
main reply "Hm." by after_model
main message "Again." by after_model
main history by before_model -3 +1
main message "Hurry." by before_model
sub-1 reply "Helping."
  "ls" gave "files"
main reply "Done."
main message "Hook says: Check." by stop
main reply "Checked."
main fault by stop`},
		"no model call": {[]any{st.Start("Go.")}, `
main message "Go." unsent`},
		"one id for all, and no tool hooks": {[]any{st.Reply(st.Says("", a, b)), st.Request(st.Says("", a, b), st.Result("x", "A"), st.Result("x", "B"))}, `
main reply
  "a" gave "A"
  "b" gave "B"`},
		"a tool that runs while the reply streams": {[]any{st.BeforeTool(a), st.AfterTool(a, "A"), st.Reply(st.Says("", a))}, `
main reply
  "a" gave "A"`},
		"a second conversation": {[]any{st.Reply(st.Says("hi")), st.In("2", st.Request(st.Says("old", a), st.Result("x", "A"))), st.In("2", st.Reply(st.Says("new")))}, `
main reply "hi"
2 message "old"
  "a" gave "A" sent
2 reply "new"`},
		"a message taken back": {[]any{
			st.Request(st.User("2 left")), &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: []abi.Message{st.User("Hurry.")}}},
			st.Reply(st.Says("ok")), dropping,
		}, `
main message "2 left" passing
main message "Hurry." by before_model
main reply "ok"
main message "1 left" unsent`},
		"decisions for one call": {[]any{
			&trace.Prompt{System: "You code."}, st.Request(st.User("Go.")),
			&abi.Decision{BeforeModel: &abi.BeforeModelDecision{
				System: new("You plan."), AppendSystem: "Briefly.", AppendOnce: []abi.Message{st.User("Plan.")}, Tools: new(abi.ToolList),
			}},
			st.Reply(st.Says("ok")), st.Request(st.Says("ok"), st.User("On.")),
			&abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: 1, To: 3}}}},
		}, `
main prompt "You code."
main message "Go."
main prompt "You plan." by before_model was "You code." passing
main prompt "Briefly." by before_model passing
main message "Plan." by before_model passing
main settings by before_model
main reply "ok"
main message "On." unsent
main history by before_model unsent -2 +0`},
		"an edited reply": {[]any{
			st.Reply(st.Says("mine", a)),
			&abi.Decision{AfterModel: &abi.AfterModelDecision{
				Text: new(""), ToolCalls: &abi.ToolCallList{Calls: []abi.ToolCall{{Kind: abi.ToolKindShell, Command: "c"}}},
			}},
			st.BeforeTool(st.Bash("h00000001", "c")), st.Request(st.Says("", st.Bash("h00000001", "c")), st.Result("h00000001", "C")),
		}, `
main reply by after_model was "mine"
  "c" gave "C"`},
		"a call whose arguments were edited, and not its command": {[]any{
			st.Reply(st.Says("", a)),
			&abi.Decision{AfterModel: &abi.AfterModelDecision{ToolCalls: &abi.ToolCallList{Calls: []abi.ToolCall{
				{ID: a.ID, Name: a.Name, Kind: a.Kind, Command: a.Command, Arguments: `{"command":"c"}`},
			}}}},
			st.BeforeTool(st.Bash(a.ID, "c")), st.Request(st.Says("", st.Bash(a.ID, "c")), st.Result(a.ID, "C")),
		}, `
main reply by after_model
  "c" gave "C"`},
		"an edit out of range": {[]any{st.Request(), &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{To: 9}}}}}, ``},
		"text that is not UTF-8": {[]any{st.Reply(st.Says("\xff")), &trace.Aside{Reply: st.Says("title")}}, `
main reply "\xff"
side reply "title"`},
	} {
		s, err := transcript.Read(bytes.NewReader(st.Trace(t, c.records...)))
		if err != nil {
			t.Fatal(err)
		}
		if got := outline(s); got != c.want {
			t.Errorf("%s: got%s\nwant%s", name, got, c.want)
		}
	}
}

func TestDamageIsNoError(t *testing.T) {
	whole := st.Trace(t, st.Busy("")...)
	for size, damaged := range map[int]bool{0: true, len(whole) / 2: true, len(whole): false} {
		if s, err := transcript.Read(bytes.NewReader(whole[:size])); err != nil || (s.Damage != "") != damaged {
			t.Errorf("%d bytes: %+v, %v", size, s, err)
		}
	}
	broken := errors.New("disk")
	if _, err := transcript.Read(iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("a failed read gave %v", err)
	}
}
