package codex

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const (
	scriptDone = "Script completed\nWall time 0.1 seconds\nOutput:\n"
	shellDone  = "Chunk ID: 1\nProcess exited with code 3\nOutput:\n"
)

// A rig is a session whose harness always decides the same.
type rig struct {
	adapter.Session
	before abi.BeforeToolDecision
	after  abi.AfterToolDecision
	told   []*abi.AfterTool
}

func (r *rig) BeforeTool(string, *abi.ToolCall) (*abi.BeforeToolDecision, error) {
	return &r.before, nil
}
func (r *rig) Stop(string) (*abi.StopDecision, error)         { return &abi.StopDecision{}, nil }
func (r *rig) RejectDecision(_ abi.Hook, reason string) error { return errors.New(reason) }

func (r *rig) AfterTool(_ string, told *abi.AfterTool) (*abi.AfterToolDecision, error) {
	r.told = append(r.told, told)
	return &r.after, nil
}

func started() *rig {
	r := new(rig)
	r.Session = Adapter.Session(r)
	_, _ = r.Hook(`{"hook_event_name":"SessionStart"}`)
	return r
}

func (r *rig) tool(event, name, id, output string) (string, error) {
	return r.Hook(adapter.JSON(object{
		"hook_event_name": event, "tool_name": name, "tool_use_id": id, "tool_input": object{"command": "x"}, "tool_response": output, "exit_code": 3,
	}))
}

// answer has the model make a call, and returns what it is told in place of Codex's result.
func (r *rig) answer(name, arguments, result string) (string, error) {
	r.Replied(adapter.RequestInfo{}, &abi.Message{ToolCalls: []abi.ToolCall{{ID: "c", Name: name, Arguments: arguments}}})
	m := abi.Message{ToolResults: []abi.ToolResult{{CallID: "c", Output: result}}}
	reading, err := r.Request(nil, &wire.Request{Messages: []wire.Message{{Message: m}}})
	return reading.Results["c"].Output, err
}

func TestNoHooks(t *testing.T) {
	if _, err := Adapter.Session(new(rig)).Request(nil, &wire.Request{}); !errors.Is(err, adapter.ErrNoHooks) {
		t.Errorf("before any hook: %v", err)
	}
	const sure = "const r = await tools.exec_command({})"
	for _, c := range []struct {
		tool, arguments, result string
		ran                     bool
	}{
		{shellTool, "{}", shellDone, true},
		{shellTool, "{}", "failed to parse function arguments", false},
		{scriptTool, sure, scriptDone, true},
		{scriptTool, sure, "Script failed\nOutput:\n", false},
		{scriptTool, "if (0) " + sure, scriptDone, false},
	} {
		if _, err := started().answer(c.tool, c.arguments, c.result); errors.Is(err, adapter.ErrNoHooks) != c.ran {
			t.Errorf("%+v: got %v", c, err)
		}
		r := started()
		_, _ = r.tool("PreToolUse", "Bash", "c", "")
		if _, err := r.answer(c.tool, c.arguments, c.result); err != nil {
			t.Errorf("%+v, with its hook: %v", c, err)
		}
	}
}

func TestWhoCalls(t *testing.T) {
	r := started()
	sub, _ := r.Request(http.Header{"X-Openai-Subagent": {"collab_spawn"}, "Thread-Id": {"b"}}, &wire.Request{})
	side, _ := r.Request(http.Header{"X-Codex-Turn-Metadata": {`{"request_kind":"compaction"}`}, "Thread-Id": {"a"}}, &wire.Request{})
	id, caller := r.Caller("edit", "{}", `{"callId":"c","sessionId":"a","threadId":"b"}`)
	if sub.SubAgent != "b" || sub.Side || side.SubAgent != "" || !side.Side || id != "c" || caller != "b" {
		t.Errorf("got %+v, %+v, %q, %q", sub, side, id, caller)
	}
}

func TestAfterToolOfADirectCall(t *testing.T) {
	r := started()
	r.after.Output = new("new")
	_, _ = r.tool("PreToolUse", "Bash", "c", "")
	_, _ = r.tool("PostToolUse", "Bash", "c", "old")
	got, _ := r.answer(shellTool, "{}", shellDone+"old")
	later, _ := r.Request(nil, &wire.Request{})
	if got != shellDone+"new" || later.Results["c"].Output != got || len(r.told) != 1 || r.told[0].ExitCode != 3 {
		t.Errorf("got %q, and later %+v, after %d hooks", got, later, len(r.told))
	}
}

func TestAPatchInAShellLineIsOneCall(t *testing.T) {
	r := started()
	_, _ = r.tool("PreToolUse", "Bash", "exec-a", "")
	for _, event := range []string{"PreToolUse", "PostToolUse"} {
		_, _ = r.Hook(adapter.JSON(object{
			"hook_event_name": event, "tool_name": patchTool, "tool_use_id": "b", "parent_tool_use_id": "exec-a",
			"tool_response": "Exit code: 0\nOutput:\nDone",
		}))
	}
	if len(r.told) != 1 || r.told[0].Call.Name != shellTool || r.told[0].Output != "Done" || r.told[0].ExitCode != 0 {
		t.Errorf("got %s", adapter.JSON(r.told))
	}
}

func TestAfterToolOfAFailedPatch(t *testing.T) {
	const thrown = "Script failed\nOutput:\nScript error:\n"
	for _, c := range []struct{ id, tool, head string }{{"c", patchTool, ""}, {"exec-a", scriptTool, thrown}} {
		r := started()
		r.after.Append = "hint"
		_, _ = r.tool("PreToolUse", patchTool, c.id, "")
		if got, _ := r.answer(c.tool, "", c.head+"no such file"); got != c.head+"no such file\nhint" || r.told[0].ExitCode != 1 {
			t.Errorf("%s: got %q", c.tool, got)
		}
	}
}

func TestBeforeToolInAScript(t *testing.T) {
	r := started()
	r.before.Answer = new("it's")
	if got, _ := r.tool("PreToolUse", "Bash", "exec-a", ""); gjson.Get(got, "hookSpecificOutput.updatedInput.command").Str != `printf %s 'it'\''s'` {
		t.Errorf("got %s", got)
	}
	_, _ = r.tool("PostToolUse", "Bash", "exec-a", "it's")
	if len(r.told) > 0 {
		t.Error("after_tool fired for an answer")
	}
	r.before = abi.BeforeToolDecision{Arguments: new(`{"patch":"p"}`)}
	if _, err := r.tool("PreToolUse", patchTool, "exec-b", ""); err == nil {
		t.Error("a patch that Codex would ignore was passed on")
	}
}

func TestEditsReachAScriptsResult(t *testing.T) {
	long := "first\n" + strings.Repeat("line\n", 200) + "last\n"
	for _, c := range []struct {
		printed, want string
		edits         []string // what each call printed, and its edit
	}{
		{`{"exit_code":1,"output":"1\n"}`, `{"exit_code":1,"output":"\"2\""}`, []string{"1\n", `"2"`}},
		{`{"output":""}{"output":""}`, `{"output":""}{"output":"b"}`, []string{"", "", "", "b"}},
		{"11\n1\n", "11\n2", []string{"1\n", "2"}},
		{"a: " + long + "b: " + long, "a: cutb: cut", []string{long, "cut"}},
		{"a\n" + long[:300] + "…9 tokens truncated…" + long[700:] + "z", "a\ncutz", []string{long, "cut"}},
		{"2 lines", "2 lines\nhint", []string{"a\nb\n", "a\nb\nhint"}},
		{"KEPT SECRET", "\nkept\n***", []string{"kept", "kept", "secret", "***"}},
	} {
		var outputs []*output
		for i := 0; i < len(c.edits); i += 2 {
			outputs = append(outputs, &output{shell: true, original: c.edits[i], edited: c.edits[i+1]})
		}
		running := newResult(abi.ToolCall{ID: "a", Name: scriptTool}, "Script running with cell ID 1\nOutput:\n")
		done := newResult(abi.ToolCall{ID: "b", Name: waitTool}, scriptDone+c.printed)
		left := applyEdits(applyEdits(outputs, []*result{running}), []*result{done})
		if len(left) > 0 || running.changed || done.String() != scriptDone+c.want {
			t.Errorf("%.40q: got %q", c.printed, done.body())
		}
	}
}

// Whatever a hook says, its answer is JSON.
func FuzzHook(f *testing.F) {
	f.Add(`{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"exec-"}`, "text", "text")
	f.Add(`{"hook_event_name":"PostToolUse","tool_use_id":"exec-a","tool_response":"a\n"}`, "b", "a")
	f.Fuzz(func(t *testing.T, message, edit, printed string) {
		r := started()
		_, _ = r.tool("PreToolUse", "Bash", "exec-a", "")
		r.before.Answer, r.after.Output = &edit, &edit
		if answer, err := r.Hook(message); err != nil || !wire.IsObject(answer) {
			t.Errorf("got %q, %v", answer, err)
		}
		if _, err := r.answer(scriptTool, "", scriptDone+printed); err != nil {
			t.Error(err)
		}
	})
}
