package script

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const sample = `
rules:
  - {task: sort, seen: FAIL, replies: [{text: unused}, {text: mended}]}
  - {system: terse, replies: [{text: ok}]}
  - task: sort
    replies:
      - text: Looking.
        bash: ls
        calls: [{name: view, arguments: {path: a}}, {name: wait}]
`

func TestPlay(t *testing.T) {
	t.Parallel()
	s, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	user := func(text string) abi.Message { return abi.Message{Role: abi.RoleUser, Text: text} }
	said := func(text string) abi.Message { return abi.Message{Role: abi.RoleAssistant, Text: text} }
	first := abi.Message{Role: abi.RoleAssistant, Text: "Looking.", ToolCalls: []abi.ToolCall{
		{ID: "call_3_1_1", Name: "bash", Arguments: `{"command":"ls"}`},
		{ID: "call_3_1_2", Name: "view", Arguments: `{"path":"a"}`},
		{ID: "call_3_1_3", Name: "wait", Arguments: `{}`},
	}}
	failed := abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: "call_3_1_1", Output: "a FAIL"}}}
	for name, c := range map[string]struct {
		system   string
		messages []abi.Message
		want     abi.Message
	}{
		"task":                  {"", []abi.Message{user("sort it")}, first},
		"the task is not seen":  {"", []abi.Message{user("sort FAIL")}, first},
		"system":                {"be terse", []abi.Message{user("sort it")}, said("ok")},
		"seen in a result":      {"", []abi.Message{user("sort it"), first, failed}, said("mended")},
		"seen in a message":     {"", []abi.Message{user("sort it"), said("a"), user("FAIL")}, said("mended")},
		"not in the model's":    {"", []abi.Message{user("sort it"), said("FAIL"), user("go")}, said("Done.")},
		"later is not the task": {"", []abi.Message{user("hi"), said("a"), user("sort")}, said("Done.")},
		"two opening messages":  {"", []abi.Message{user("hi"), user("sort")}, first},
	} {
		for _, f := range wire.Formats {
			draft := wire.Draft{System: c.system, Params: abi.ModelParams{Model: "any"}}
			for _, m := range c.messages {
				draft.Messages = append(draft.Messages, f.Encode(m)...)
			}
			_, _, body := s.Answer(f.API().Path("m", false), f.Compose(draft))
			reply, err := f.ReadReply(body)
			if err != nil || reply.Usage.InputTokens == 0 || reply.Usage.OutputTokens == 0 {
				t.Fatalf("%s: %s: %v", name, body, err)
			}
			if diff := cmp.Diff(c.want, reply.Message); diff != "" {
				t.Errorf("%s, %s: %s", name, f.API().Name, diff)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	t.Parallel()
	s, err := Parse([]byte("{\n\t\"rules\": [{\"replies\": [{\"text\": \"\\ud83d\\ude00 a\\/b\\u0000\"}]}]}"))
	if err != nil || *s.rules[0].Replies[0].Text != "😀 a/b\x00" {
		t.Fatalf("got %+v, %v", s, err)
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                     `needs a list "rules"`,
		"rules:\n  - replies:\n    - bsah: ls": `line 3: unknown key "bsah"; did you mean "bash"?`,
		"{\"rules\": [\n{\"condition\": \"x\"}]}": `line 2: unknown key "condition"; the keys here are task,`,
		"rules: []\nrules: []":                    "line 2",
		"rules: []\ncontext_window: 8k":           "line 2: expected a whole number",
		"rules: []\ncontext_window: -1":           "is negative",
		"rules: yes":                              "line 1: expected a list",
		"rules:\n- replies: [hello]":              "line 2: expected a mapping with the keys text",
		"rules:\n- replies:\n  - bash: [ -f a]":   "line 3: expected text",
		"rules:\n- replies:\n  -\n  - text: a":    "rule 1: reply 1 is empty",
		"rules: [{replies: [{calls: [{}]}]}]":     `needs a "name"`,
		"rules: []\n---\nrules: []":               "after the first document",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestACallsIDIsNewAfterTheHistoryWasShortened(t *testing.T) {
	t.Parallel()
	s, err := Parse([]byte(`rules: [{replies: [{bash: a}, {bash: b}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	second := abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{{ID: "call_1_2_1"}}}
	got := s.nextReply(&wire.Request{Messages: []wire.Message{{Message: second}}})
	if len(got.ToolCalls) != 1 || got.ToolCalls[0].ID != "call_1_2_1_2" {
		t.Errorf("got %+v", got)
	}
}
