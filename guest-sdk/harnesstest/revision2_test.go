package harnesstest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func TestWhatHoldsForOneCallEndsWithIt(t *testing.T) {
	h := Open(t, puppet)
	h.ContextWindow = 1000
	want := Request{
		Messages: []harness.Message{harness.User("once")}, Once: []harness.Message{harness.User("window 1000")},
		System: "brief", Tools: []string{"mute", "extra"},
	}
	if diff := cmp.Diff(want, h.BeforeModel(harness.User("once"))); diff != "" {
		t.Error(diff)
	}
	if !h.Shell("count").Denied {
		t.Error("a tool that was left out ran")
	}
	h.AfterModel(harness.Assistant("edit"))
	if call := h.Reply.ToolCalls[0]; h.Reply.Text != "edited" || call.ID == "" || call.Arguments != `{"command":"ls"}` || h.BeforeTool(call).Denied {
		t.Errorf("the edited reply is %+v, or its call was denied", h.Reply)
	}

	want = Request{Messages: []harness.Message{harness.User("once"), harness.User("next")}, Tools: []string{"bash", "mute"}}
	if diff := cmp.Diff(want, h.BeforeModel(harness.User("next"))); diff != "" {
		t.Error(diff)
	}
	if got := h.Shell("count").Output; got != "1" {
		t.Errorf("the hook had fired for the denied call, or this one was denied: %q", got)
	}
}

func TestFiles(t *testing.T) {
	h := Open(t, puppet)
	if got := h.Shell("copy").Output; !strings.Contains(got, "no such file") {
		t.Errorf("reading a missing file gave %q", got)
	}
	h.Files = map[string]string{"from": "\x89PNG"}
	h.Shell("copy")
	if diff := cmp.Diff(map[string]string{"from": "\x89PNG", "/bin/to": "\x89PNG"}, h.Files) + cmp.Diff([]string{"/bin/to"}, h.Executables); diff != "" {
		t.Error(diff)
	}
}

func TestSubAgents(t *testing.T) {
	h := Open(t, puppet)
	h.Agent = func(c harness.AgentCall) (harness.AgentResult, *harness.Error) {
		return harness.AgentResult{Text: c.Task + " with " + c.Tools[0]}, nil
	}
	if got := h.Shell("agent").Output; got != "look with mute agent false true\n" {
		t.Errorf("got %q", got)
	}
	h.InSubAgent()
	if got := h.Shell("agent").Output + h.Shell("attempts").Output; !strings.Contains(got, "true true\na sub-agent's instance cannot") {
		t.Errorf("in a sub-agent, got %q", got)
	}
}

func TestASideCallWithTools(t *testing.T) {
	h := Open(t, puppet)
	h.Model = func(c harness.ModelCall) (harness.ModelResult, *harness.Error) {
		return harness.ModelResult{ToolCalls: []harness.Call{Tool(c.Tools[0].Name, nil)}}, nil
	}
	if got := h.Shell("side tools").Output; got != "sum tool_calls" {
		t.Errorf("got %q", got)
	}
}
