package codex

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func TestLaunch(t *testing.T) {
	l := Adapter.Launch(adapter.Setup{
		Model: "m", Token: "the-token", Workdir: "/app", HarnessTools: []string{"edit"}, Settings: "personality = 'none'\n",
	})
	got := fmt.Sprintf("args: %q\nenv: %q\ntools: %q\nread-only: %q\n", l.Args, l.Env, facts.Tools, facts.ConfigDirs)
	for _, path := range slices.Sorted(maps.Keys(l.Files)) {
		got += "\n== " + path + "\n" + l.Files[path]
	}
	const golden = "testdata/launch.golden"
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" || strings.Contains(got, "the-token") {
		t.Error(err, diff)
	}
	bare := fmt.Sprint(Adapter.Launch(adapter.Setup{Instructions: true}))
	if strings.Contains(bare, "mcp_servers") || strings.Contains(bare, "project_doc") {
		t.Errorf("with instructions and no tools: %s", bare)
	}
}

func TestLocate(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	target := map[string]string{"x64": "x86_64", "arm64": "aarch64"}[adapter.NodeArch] + "-unknown-linux-musl"
	platform := "node_modules/@openai/codex-linux-" + adapter.NodeArch
	vendor := platform + "/vendor/" + target
	for name, text := range map[string]string{
		"a/node_modules/@openai/codex/package.json": `{"name":"@openai/codex"}`,
		"a/node_modules/@openai/codex/bin/codex.js": "#!/usr/bin/env node",
		"a/" + platform + "/package.json":           `{"name":"@openai/codex"}`,
		"a/" + vendor + "/bin/codex":                "\x7fELF",
		"a/" + vendor + "/bin/" + scriptHost:        "\x7fELF",
		"a/" + vendor + "/" + manifest:              `{"version":"1.2.3"}`,
		"b/package.json":                            `{"name":"@openai/codex"}`,
		"b/codex.js":                                "#!/usr/bin/env node",
		"c/codex":                                   "\x7fELF",
		"c/codex.sh":                                "#!/bin/sh",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	native := filepath.Join(root, "a", vendor, "bin/codex")
	for _, path := range []string{native, filepath.Join(root, "a/node_modules/@openai/codex/bin/codex.js")} {
		if got, err := Adapter.Locate(path); err != nil || got.Version != "1.2.3" || len(got.Mounts) != 3 || got.Mounts[0].Source != native {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
	for name, why := range map[string]string{"b/codex.js": "lacks its program", "c/codex": scriptHost, "c/codex.sh": "--agent-path"} {
		if _, err := Adapter.Locate(filepath.Join(root, name)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want %q", name, err, why)
		}
	}
}

func TestSettings(t *testing.T) {
	kept, dropped, err := Adapter.Settings("personality = 'none'\nnotify = ['x']\n'agents.enabled' = true\n" +
		"[mcp_servers.a]\ncommand = 'x'\n[features]\nhooks = false\n[agents]\nmax_depth = 2\n[agents.role]\nconfig_file = 'x'\n")
	want := []string{"agents.role", "agents.enabled", "features.hooks", "mcp_servers", "notify"}
	if err != nil || kept != "personality = 'none'\n\n[agents]\nmax_depth = 2\n" || !slices.Equal(dropped, want) {
		t.Errorf("got %q, %q, %v", kept, dropped, err)
	}
	for text, why := range map[string]string{"\na = secret": "line 2", "personality = 'secret'": "one of", "[agents]\nenabled = 'secret'": "agents.enabled"} {
		if _, _, err := Adapter.Settings(text); err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", text, err, why)
		}
	}
}

func TestDescribe(t *testing.T) {
	for _, want := range []abi.ToolCall{
		{Name: shellTool, Arguments: `{"cmd":"ls"}`, Kind: abi.ToolKindShell, Command: "ls"},
		{Name: patchTool, Kind: abi.ToolKindEdit},
		{Name: scriptTool, Arguments: `text(await tools.exec_command({cmd: "echo \"a\""}))`, Kind: abi.ToolKindShell, Command: `echo "a"`},
		{Name: scriptTool, Arguments: `await tools.apply_patch(p)`, Kind: abi.ToolKindEdit},
		{Name: scriptTool, Arguments: `await tools.exec_command({cmd: "ls " + dir})`},
		{Name: scriptTool, Arguments: `await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "pwd"})`},
	} {
		got := abi.ToolCall{Name: want.Name, Arguments: want.Arguments}
		Adapter.Describe(&got)
		if !cmp.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	own := abi.ToolCall{Name: "mcp__cavesson.edit"}
	Adapter.Describe(&own)
	if own.Name != "edit" {
		t.Errorf("got %+v", own)
	}
}

func TestEvents(t *testing.T) {
	const said = `{"type":"error","message":"a warning"}` + "\njunk\n" + `{"type":"item.completed","item":{"type":"agent_message","text":"Hi"}}` + "\n"
	for last, want := range map[string]adapter.Events{
		``: {FinalText: "Hi"},
		`{"type":"turn.failed","error":{"message":"no"}}`: {Terminal: true, Failure: "no", FinalText: "Hi"},
		`{"type":"turn.completed","usage":{"input_tokens":9,"cached_input_tokens":4,"output_tokens":2}}`: {
			Terminal: true, FinalText: "Hi", Usage: budget.Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 2},
		},
	} {
		if diff := cmp.Diff(want, Adapter.Events(strings.NewReader(said+last))); diff != "" {
			t.Error(diff)
		}
	}
}
