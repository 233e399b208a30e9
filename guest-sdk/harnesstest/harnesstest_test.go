package harnesstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/host"
)

const puppet = "testdata/puppet"

// failingTest is a test that is meant to fail.
type failingTest struct {
	testing.TB
	message string
}

func (d *failingTest) Fatal(args ...any) {
	d.message = fmt.Sprint(args...)
	runtime.Goexit()
}

func failure(t *testing.T, test func(testing.TB)) string {
	d, done := &failingTest{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(d)
	}()
	<-done
	return d.message
}

func TestEachCaseGetsAFreshInstance(t *testing.T) {
	first, second := Open(t, puppet), Open(t, puppet)
	got := first.Shell("count").Output + first.Shell("count").Output + second.Shell("count").Output
	if got != "121" {
		t.Errorf("counted %s", got)
	}
}

func TestWhatARunRefusesFailsTheTest(t *testing.T) {
	parted := append([]harness.Message{harness.User("part")}, Exchange(Bash("ls"), "a")...)
	for want, drive := range map[string]func(*Harness){
		"puppet: before_tool panicked at main.go:":   func(h *Harness) { h.Shell("panic") },
		"does not follow its call":                   func(h *Harness) { h.BeforeModel(parted...) },
		`puppet ran "ls"; set Harness.Exec`:          func(h *Harness) { h.Shell("exec") },
		"puppet made a side call; set Harness.Model": func(h *Harness) { h.Shell("ask") },
		`"mute" is the harness's own tool`:           func(h *Harness) { h.BeforeTool(Tool("mute", nil)) },
		`"mute" is defined twice`:                    func(h *Harness) { h.Start("mute") },
		`already has a tool "bash"`:                  func(h *Harness) { h.Start("bash") },
		`"small" is not a model alias`:               func(h *Harness) { h.Start("alias") },
		"made an attempt; set Harness.Attempt":       func(h *Harness) { h.Shell("attempts") },
		"ran a sub-agent; set Harness.Agent":         func(h *Harness) { h.Shell("agent") },
		`keeps the tool "unknown"`:                   func(h *Harness) { h.BeforeModel(harness.User("keep unknown")) },
		`adds the tool "bash"`:                       func(h *Harness) { h.BeforeModel(harness.User("add bash")) },
		`"extra" is the harness's own tool`:          func(h *Harness) { h.BeforeModel(harness.User("once")); h.BeforeTool(Tool("extra", nil)) },
		"attempts count from 1":                      func(h *Harness) { h.StartAttempt("tell", 0, "") },
		"so it cannot end one":                       func(h *Harness) { h.Learn(harness.Example{Instruction: "end"}) },
		"has ended the episode":                      func(h *Harness) { h.Shell("end"); h.Stop("") },
	} {
		if got := failure(t, func(t testing.TB) { drive(Open(t, puppet)) }); !strings.Contains(got, want) {
			t.Errorf("the test failed with %q, want %q", got, want)
		}
	}
}

func TestAnEffectMayFailTheTest(t *testing.T) {
	got := failure(t, func(t testing.TB) {
		h := Open(t, puppet)
		h.Exec = func(c harness.Command) (r harness.ExecResult) { t.Fatal("unwanted ", c.Line); return r }
		h.Shell("exec")
	})
	if got != "unwanted ls" {
		t.Errorf("the test failed with %q", got)
	}
}

func TestFireReturnsTheFault(t *testing.T) {
	for call, want := range map[harness.Call]host.FaultKind{Bash("panic"): host.FaultPanic, Tool("mute", nil): host.FaultDecision, Bash("adopt"): host.FaultDecision} {
		_, err := Open(t, puppet).Fire(&abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call})
		if fault, ok := errors.AsType[*host.Fault](err); !ok || fault.Kind != want {
			t.Errorf("got %v, want a fault of kind %s", err, want)
		}
	}
}

func TestEachConversationKeepsItsHistoryAndRetries(t *testing.T) {
	h := Open(t, puppet)
	h.BeforeModel(harness.User("task"))
	if message, retried := h.AfterModel(harness.Assistant("no")); !retried || message != "again" {
		t.Errorf("retried: %t, with %q", retried, message)
	}
	h.Conversation = "2"
	h.BeforeModel(harness.User("aside"))
	h.Conversation = "main"
	want := []harness.Message{harness.User("task"), harness.Assistant("no"), harness.User("again")}
	if diff := cmp.Diff(want, h.BeforeModel().Messages) + cmp.Diff([]string{"1", "1", "3"}, h.Notes); diff != "" {
		t.Error(diff)
	}
}

func TestDecisionsAreCarriedOut(t *testing.T) {
	h := Open(t, puppet)
	if v := h.Shell("rewrite"); v.Command != "new" || v.Arguments != `{"command":"new"}` {
		t.Errorf("a new command gave %+v", v)
	}
	if v := h.BeforeTool(harness.Call{Name: "read", Command: "arguments"}); v.Arguments != `{"command":"new"}` {
		t.Errorf("new arguments gave %+v", v)
	}
	if got := h.Stop("") + h.Stop(""); got != "01" {
		t.Errorf("the stops refused so far were %s", got)
	}
	h.Shell("end")
	if !h.Ended || h.FinalText != "over" {
		t.Errorf("ended: %t, with %q", h.Ended, h.FinalText)
	}

	h = Open(t, puppet)
	h.Start("hide")
	if !h.Shell("ls").Denied {
		t.Error("a hidden tool ran")
	}
	h = Open(t, puppet)
	h.Models = []string{"small"}
	if h.Start("alias").Params.Model != "small" {
		t.Error("the alias was lost")
	}
}

func TestOpensAModule(t *testing.T) {
	wasm, err := build(puppet)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "built.wasm")
	if err := os.WriteFile(path, wasm, 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CAVESSON_CACHE_DIR", path) // this is not a folder, so loading must work without a cache
	if got := Open(t, path).Shell("count").Output; got != "1" {
		t.Errorf("counted %s", got)
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	for path, want := range map[string]string{"missing.wasm": "missing.wasm", "testdata": "no Go files"} {
		if got := failure(t, func(t testing.TB) { Open(t, path) }); !strings.Contains(got, want) {
			t.Errorf("opening %s failed with %q, want %q", path, got, want)
		}
	}
}

func TestRunIn(t *testing.T) {
	dir := t.TempDir()
	run := RunIn(t, dir)
	got := run(harness.Command{Line: "tee file; echo b >&2; exit 3", Stdin: "a"})
	if _, err := os.Stat(filepath.Join(dir, "file")); err != nil || got != (harness.ExecResult{Output: "ab\n", ExitCode: 3}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := run(harness.Command{Line: "exec sleep 600", Timeout: 10 * time.Millisecond}); !got.TimedOut {
		t.Errorf("got %+v, want a timeout", got)
	}
	if got := run(harness.Command{Line: "head -c 2000000 /dev/zero"}); !got.Truncated || len(got.Output) > maxOutput {
		t.Errorf("got %d bytes, truncated: %t", len(got.Output), got.Truncated)
	}
}
