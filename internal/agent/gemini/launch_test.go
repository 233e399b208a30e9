package gemini

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

var update = flag.Bool("update", false, "rewrite the golden file")

const settingsPath = ownHome + "/.gemini/settings.json"

func TestLaunch(t *testing.T) {
	l := Adapter.Launch(adapter.Setup{Model: "gemini-3.5-flash", Token: "the-token", Workdir: "/app", HarnessTools: []string{"edit"}})
	got := fmt.Sprintf("%s\n\n%s\n\n%s\n\n%s\n%s",
		strings.Join(l.Args, " "), strings.Join(l.Env, "\n"), strings.Join(facts.Tools, " "), settingsPath, l.Files[settingsPath])
	if *update {
		if err := os.WriteFile("testdata/launch.golden", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile("testdata/launch.golden")
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if len(l.Files) != 1 || strings.Contains(l.Files[settingsPath], "the-token") {
		t.Errorf("the files are %v", l.Files)
	}
}

func TestSettings(t *testing.T) {
	kept, dropped, err := Adapter.Settings("{ // mine\n" + `"model": {"compressionThreshold": 0.3, "name": "a//b"}, /* } */ "hooks": {},
		"model.maxSessionTurns": 1, "mcpServers": {"x": {}}, "tools": {"discoveryCommand": "x"}}`)
	want := []string{"hooks", "mcpServers", "model.name", "model.maxSessionTurns", "tools.discoveryCommand"}
	if diff := cmp.Diff(want, dropped); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	all := Adapter.Launch(adapter.Setup{Model: "m", Settings: kept}).Files[settingsPath]
	if got := gjson.Get(all, "[model.compressionThreshold,model.disableLoopDetection,model.name,mcpServers]").Raw; got != "[0.3,true]" {
		t.Errorf("got %s", got)
	}
	for text, want := range map[string]string{
		"{\n\"a\": secret}": "line 2", `["secret"]`: "not a JSON object", "null": "not a JSON object", "": "line 1",
		`{"model": "secret"}`: "model must be an object", `{"useWriteTodos": "secret"}`: "true or false",
	} {
		if _, _, err := Adapter.Settings(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestLocateRefuses(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, step := range []struct{ file, text, want string }{
		{"package.json", `{"name":"other"}`, "not part of the npm package"},
		{"package.json", `{"name":"@google/gemini-cli"}`, "has no bundle/gemini.js"},
		{entry, "", "node is not on PATH"},
	} {
		path := filepath.Join(dir, step.file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(step.text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Adapter.Locate(filepath.Join(dir, entry)); err == nil || !strings.Contains(err.Error(), step.want) {
			t.Errorf("got %v, want %q", err, step.want)
		}
	}
}

func TestEvents(t *testing.T) {
	const (
		work = `{"type":"message","role":"assistant","content":"early"}` + "\nnoise\n" + `{"type":"tool_result"}` + "\n" +
			`{"type":"message","role":"assistant","content":"Do"}` + "\n" + `{"type":"message","role":"assistant","content":"ne."}` + "\n"
		success = `{"type":"result","status":"success","stats":{"total_tokens":15,"input_tokens":10,"output_tokens":2,"cached":4,` +
			`"models":{"flas%68":{"total_tokens":15},"idle":{"total_tokens":0}}}}`
	)
	usage := budget.Usage{InputTokens: 10, CachedTokens: 4, OutputTokens: 5}
	for stream, want := range map[string]adapter.Events{
		work:           {FinalText: "Done."},
		work + success: {Terminal: true, Models: []string{"flash"}, Usage: usage, FinalText: "Done."},
		`{"type":"result","status":"error","error":{"message":"no"}}`:            {Terminal: true, Failure: "no"},
		`{"type":"error","severity":"error","message":"turns"}` + "\n" + success: {Terminal: true, Failure: "turns", Models: []string{"flash"}, Usage: usage},
	} {
		if diff := cmp.Diff(want, Adapter.Events(strings.NewReader(stream))); diff != "" {
			t.Errorf("%s: %s", stream, diff)
		}
	}
}
