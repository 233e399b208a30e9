package claude

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func TestLaunch(t *testing.T) {
	l := Adapter.Launch(adapter.Setup{Task: "-x", Model: "MODEL", Token: "TOKEN", Workdir: "/app", HarnessTools: []string{"view"}, Settings: "{}"})
	files := map[string]json.RawMessage{}
	for path, text := range l.Files {
		files[path] = json.RawMessage(text)
	}
	got, err := json.MarshalIndent(map[string]any{"args": l.Args, "env": l.Env, "files": files, "input": json.RawMessage(l.Input)}, "", " ")
	if err == nil && *update {
		err = os.WriteFile("testdata/launch.golden", got, 0o644)
	}
	want, _ := os.ReadFile("testdata/launch.golden")
	if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if n := strings.Count(string(got), "TOKEN"); n != 1 {
		t.Errorf("the token is there %d times; it may be only in the key's variable", n)
	}
}

func TestLocate(t *testing.T) {
	const elf, scope = "\x7fELF", "node_modules/@anthropic-ai/"
	dir, native := t.TempDir(), scope+"claude-code-linux-"+adapter.NodeArch
	files := files.Tree{"versions/2.0.1": []byte(elf), "claude": []byte(elf), "wrapper": []byte("#!/bin/sh")}
	for _, root := range []string{"npm/", "bare/"} {
		files[root+scope+"claude-code/package.json"] = []byte(`{"name":"@anthropic-ai/claude-code","version":"2.0.2"}`)
		files[root+scope+"claude-code/bin/claude.exe"] = []byte("echo not installed")
	}
	files["npm/"+native+"/package.json"] = []byte(`{"name":"@anthropic-ai/claude-code-linux","version":"2.0.2"}`)
	files["npm/"+native+"/claude"] = []byte(elf)
	if err := files.Write(dir); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][2]string{
		"versions/2.0.1": {"versions/2.0.1", "2.0.1"}, "claude": {"claude", ""},
		"npm/" + scope + "claude-code/bin/claude.exe":  {"npm/" + native + "/claude", "2.0.2"},
		"npm/" + native + "/claude":                    {"npm/" + native + "/claude", "2.0.2"},
		"bare/" + scope + "claude-code/bin/claude.exe": {}, "wrapper": {},
	} {
		got, err := Adapter.Locate(filepath.Join(dir, path))
		switch {
		case want[0] == "" && (err == nil || !strings.Contains(err.Error(), "--agent-path")):
			t.Errorf("%s: got %v", path, err)
		case want[0] != "" && (err != nil || len(got.Mounts) != 1 || got.Mounts[0].Source != filepath.Join(dir, want[0]) || got.Version != want[1]):
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
}

func TestSettings(t *testing.T) {
	kept, dropped, err := Adapter.Settings(`{"effortLevel":"high","hooks":{},"mcpServers":{},"apiKeyHelper":"x","disableAllHooks":true,
		"env":{"ANTHROPIC_BASE_URL":"x","MAX_THINKING_TOKENS":"9"},"permissions":{"deny":["Write"],"defaultMode":"plan"}}`)
	if diff := cmp.Diff([]any{
		`{"effortLevel":"high","env":{"MAX_THINKING_TOKENS":"9"},"permissions":{"deny":["Write"]}}` + "\n",
		[]string{"apiKeyHelper", "disableAllHooks", "env.ANTHROPIC_BASE_URL", "hooks", "mcpServers", "permissions.defaultMode"}, nil,
	}, []any{kept, dropped, err}); diff != "" {
		t.Error(diff)
	}
	for text, want := range map[string]string{
		"{\n\"a\": private}": "line 2", `["private"]`: "not a JSON object", "null": "not a JSON object", "": "line 1",
		`{"effortLevel":"private"}`: "effortLevel must be one of", `{"permissions":{"deny":["private",1]}}`: "permissions.deny must be",
	} {
		if _, _, err := Adapter.Settings(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestEvents(t *testing.T) {
	const (
		said = `{"type":"assistant","message":{"model":"m"}}` + "\nnot JSON\n"
		done = `{"type":"result","subtype":"success","result":"Done.","modelUsage":{"m":{"inputTokens":1,"cacheReadInputTokens":2,"outputTokens":4}}}` + "\n"
	)
	for stream, want := range map[string]adapter.Events{
		said:               {Models: []string{"m"}},
		said + done + done: {Terminal: true, Models: []string{"m"}, FinalText: "Done.", Usage: budget.Usage{InputTokens: 3, OutputTokens: 4}},
		done + `{"type":"assistant","message":{"model":"<synthetic>"}}` + "\n" + `{"type":"result","subtype":"success","is_error":true,"result":"API Error"}`: {Terminal: true, Failure: "API Error"},
	} {
		if diff := cmp.Diff(want, Adapter.Events(strings.NewReader(stream))); diff != "" {
			t.Errorf("%s: %s", stream, diff)
		}
	}
}
