package builtin

import (
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

const token = "episode-token"

// episode runs the agent as a process, behind a real gateway and a provider on loopback.
type episode struct {
	format  wire.Format
	tool    string
	replies string
	calls   int
	retry   gateway.RetryPolicy
	decide  func(*abi.Event) abi.Decision

	mu   sync.Mutex
	last *wire.Request
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eachFormat(t *testing.T, test func(*testing.T, *episode)) {
	t.Parallel()
	for _, f := range wire.Formats {
		t.Run(f.API().Name, func(t *testing.T) {
			t.Parallel()
			test(t, &episode{format: f})
		})
	}
}

func (e *episode) Wants(abi.Hook) bool { return true }

func (e *episode) End(error) {}

func (e *episode) Fire(event *abi.Event) (*abi.Decision, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.decide == nil {
		return &abi.Decision{}, nil
	}
	return new(e.decide(event)), nil
}

func (e *episode) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = must(wire.ParseAt(e.format, r.URL.Path, string(must(io.ReadAll(r.Body)))))
	_, contentType, reply := must(script.Parse([]byte("rules:\n- replies:"+e.replies))).Answer(r.URL.Path, e.last.Body)
	w.Header().Set("Content-Type", contentType)
	_, _ = io.WriteString(w, reply)
}

func (e *episode) run(t *testing.T) (stdout, stderr string, err error) {
	api := e.format.API()
	up := httptest.NewServer(e)
	defer up.Close()
	return e.runOn(t, must(model.Resolve(api.Name+"/m", up.URL+api.Base, func(string) string { return "sk-made-up-0123" })))
}

func (e *episode) runOn(t *testing.T, m *model.Model) (stdout, stderr string, err error) {
	api, dir := wire.Named(m.Format()).API(), t.TempDir()
	b, ctx := budget.New(t.Context(), budget.Limits{ModelCalls: cmp.Or(e.calls, 20)})
	defer b.Stop()
	g := gateway.New(ctx, gateway.Config{Model: m, Token: token, Budget: b, Episode: e, ToolHooks: true, Retry: e.retry})
	defer g.Close()
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	g.Serve(l)
	instruction := filepath.Join(dir, "instruction")
	if err := os.WriteFile(instruction, []byte("Do it."), 0o644); err != nil {
		t.Fatal(err)
	}
	var out, log bytes.Buffer
	cmd := &exec.Cmd{Path: must(os.Executable()), Args: []string{Name}, Dir: dir, Stdout: &out, Stderr: &log, Env: []string{
		"PATH=" + os.Getenv("PATH"), api.KeyVar + "=" + token, EnvInstructionFile + "=" + instruction,
		EnvModel + "=" + m.Name, EnvGateway + "=http://" + l.Addr().String(), EnvToken + "=" + token, EnvTool + "=" + e.tool,
	}}
	cmd.Env = append(cmd.Env, Env(m.Format(), m.Target(), m.Scripted)...)
	err = cmd.Run()
	return out.String(), log.String(), err
}

// results runs the agent to a good end, and returns the tool results that the model was told.
func (e *episode) results(t *testing.T) (results []string) {
	t.Helper()
	if out, log, err := e.run(t); err != nil || out != "Done.\n" {
		t.Fatalf("got %q, %v; log:\n%s", out, err, log)
	}
	for _, m := range e.last.Messages {
		for _, r := range m.ToolResults {
			results = append(results, map[bool]string{true: "Error: "}[r.IsError]+r.Output)
		}
	}
	return results
}

func TestToolHooks(t *testing.T) {
	eachFormat(t, func(t *testing.T, e *episode) {
		e.replies = `
  - calls:
    - {name: bash, arguments: {command: touch denied}}
    - {name: bash, arguments: {command: answer}}
    - {name: bash, arguments: {command: rewrite}}
    - {name: bash, arguments: {command: arguments}}
  - bash: ls; printf '\377'; exit 3
  - bash: echo replace
  - bash: "true"`
		var ran []string
		e.decide = func(event *abi.Event) (d abi.Decision) {
			if call := event.BeforeTool; call != nil {
				d.BeforeTool = map[string]*abi.BeforeToolDecision{
					"touch denied": {Deny: new("No.")}, "answer": {Answer: new("42")},
					"rewrite": {Command: new("touch a")}, "arguments": {Command: new("ls a")},
				}[call.Command]
			} else if after := event.AfterTool; after != nil {
				ran = append(ran, after.Call.Command+" → "+after.Output)
				d.AfterTool = map[string]*abi.AfterToolDecision{"replace\n": {Output: new("new"), Append: "note"}}[after.Output]
			}
			return d
		}
		want := []string{"Error: No.", "42", "(no output)", "a\n", "a\ninstruction\n\uFFFD\n[exit code 3]", "new\nnote", "(no output)"}
		if diff := gocmp.Diff(want, e.results(t)); diff != "" {
			t.Error(diff)
		}
		want = []string{"touch a → ", "ls a → a\n", `ls; printf '\377'; exit 3 → a` + "\ninstruction\n\xff", "echo replace → replace\n", "true → "}
		if diff := gocmp.Diff(want, ran); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTerminalHooks(t *testing.T) {
	eachFormat(t, func(t *testing.T, e *episode) {
		e.tool = TerminalTool
		e.replies = `
  - bash: echo one; (exit 3)
  - calls:
    - {name: terminal, arguments: {keys: [touch, Space, denied, Enter]}}
    - {name: terminal, arguments: {keys: [rewrite, Enter], wait: 60}}
    - {name: terminal, arguments: {keys: [C-c]}}
    - {name: terminal, arguments: {keystrokes: ls}}
  - bash: exit` // No fence ends the shell here, and it would outlive the test.
		var seen []string
		e.decide = func(event *abi.Event) (d abi.Decision) {
			switch call := event.BeforeTool; {
			case call == nil:
			case call.Kind == abi.ToolKindShell:
				seen = append(seen, call.Command)
				d.BeforeTool = map[string]*abi.BeforeToolDecision{"touch denied": {Deny: new("No.")}, "rewrite": {Command: new("ls")}}[call.Command]
			case strings.Contains(call.Arguments, "C-c"):
				d.BeforeTool = &abi.BeforeToolDecision{Arguments: new(`{"command": "echo instead", "wait": 60}`)}
			}
			return d
		}
		got := e.results(t)
		if diff := gocmp.Diff([]string{"one\n[exit code 3]", "Error: No.", "instruction\n", "instead\n"}, got[:4]); diff != "" {
			t.Error(diff)
		}
		if !strings.HasPrefix(got[4], "Error: The call is not valid") {
			t.Errorf("got %q", got[4])
		}
		if diff := gocmp.Diff([]string{"echo one; (exit 3)", "touch denied", "rewrite", "exit"}, seen); diff != "" {
			t.Error(diff)
		}
	})
}

func TestARewriteKeepsTheKeysThatReachThePrompt(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[string]string{
		`{"keys": ["C-c", "Up", "old", "Enter"], "wait": 5}`: `{"keys":["C-c","new\n"],"wait":5}`,
		`{"keys": ["Up", "C-c", "old", "Enter"]}`:            `{"command":"new"}`,
		`{"command": "old", "keys": ["C-c"]}`:                `{"command":"new"}`,
		`{"keys": ["Down", "new", "C-d"]}`:                   `{"keys":["Down","new","C-d"]}`,
	} {
		if got := (terminalTool{}).withCommand(arguments, "new"); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

func TestMistakenCalls(t *testing.T) {
	eachFormat(t, func(t *testing.T, e *episode) {
		e.replies = ` [{calls: [{name: python}, {name: bash, arguments: '{"command": "ls'}, {name: bash, arguments: {command: 1}}]}]`
		hooks := map[abi.Hook]int{}
		e.decide = func(event *abi.Event) (d abi.Decision) {
			hooks[event.Hook]++
			return d
		}
		got := e.results(t)
		for i, want := range []string{`no tool "python"`, `Send {"command"`, "not a string"} {
			if !strings.HasPrefix(got[i], "Error: ") || !strings.Contains(got[i], want) {
				t.Errorf("got %q, want %q", got[i], want)
			}
		}
		if hooks[abi.HookBeforeTool] != 3 || hooks[abi.HookAfterTool] != 0 {
			t.Errorf("fired %v", hooks)
		}
	})
}

func TestLongOutput(t *testing.T) {
	t.Parallel()
	e := &episode{format: wire.OpenAI, replies: ` [{bash: "echo first; yes | head -c 5000000; echo last"}]`}
	var told string
	e.decide = func(event *abi.Event) (d abi.Decision) {
		if event.AfterTool != nil {
			told = event.AfterTool.Output
			d.AfterTool = &abi.AfterToolDecision{Append: "note"}
		}
		return d
	}
	got := e.results(t)[0]
	if len(got) > modelOutput || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last\nnote") || !strings.Contains(got, "[... 497") {
		t.Errorf("the model got %d bytes: %q", len(got), strings.ReplaceAll(got, "y\n", ""))
	}
	if len(told) > hookOutput || len(told) < hookOutput-100 || !strings.HasSuffix(told, "last\n") {
		t.Errorf("the harness got %d bytes", len(told))
	}
}

func TestShellHasNoToken(t *testing.T) {
	t.Parallel()
	// Root can read the environment even of a process that is not dumpable, so only other users check that.
	e := &episode{format: wire.OpenAI, replies: ` [{bash: env}, {bash: "cat /proc/self/environ /proc/$PPID/environ"}]`}
	got := e.results(t)
	if os.Geteuid() == 0 {
		got = got[:1]
	}
	for _, seen := range got {
		if !strings.Contains(seen, "PATH=") || strings.Contains(seen, token) || strings.Contains(seen, "CAVESSON_") {
			t.Errorf("the shell saw %q", seen)
		}
	}
}

func TestRefusedStopAfterAnEmptyReply(t *testing.T) {
	eachFormat(t, func(t *testing.T, e *episode) {
		e.replies = ` [{text: ""}]`
		e.decide = func(event *abi.Event) (d abi.Decision) {
			if event.Stop != nil && event.Stop.Refused == 0 {
				d.Stop = &abi.StopDecision{ContinueWith: new("Check.")}
			}
			return d
		}
		e.results(t)
		if m := e.last.Messages; len(m) != 3 || m[1].Text == "" || m[2].Text != "Check." {
			t.Errorf("sent %s", e.last.Body)
		}
	})
}

func TestModelErrorIsAFailure(t *testing.T) {
	eachFormat(t, func(t *testing.T, e *episode) {
		e.replies = ` [{bash: "true"}]`
		e.calls = 1
		if out, log, err := e.run(t); err == nil || out != "" || !strings.Contains(log, budget.ErrCalls.Error()) {
			t.Errorf("got %q, %v; log:\n%s", out, err, log)
		}
	})
}

func (*episode) Prompt(string, string, string) {}

func (*episode) Aside(string, *wire.Reply) {}
