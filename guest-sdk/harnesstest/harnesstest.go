// Package harnesstest tests a harness with plain `go test`. It builds the real WebAssembly module, and each test drives
// a fresh instance of it through scripted events and effects, under the same limits and checks as a run.
//
//	func TestGuard(t *testing.T) {
//		h := harnesstest.New(t)
//		if !h.Shell("rm -rf /").Denied {
//			t.Error("allowed")
//		}
//	}
//
// A fault fails the test, unless the event went through [Harness.Fire]. Like all of `go test`, the build runs outside
// any fence: use `cavesson check` on source that you do not trust.
package harnesstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/host"
)

// A Harness is one instance of a module, in one episode. It is not safe for concurrent use.
type Harness struct {
	// Exec, Model and Attempt answer the harness's effects. The test fails if it uses an effect whose function is nil. See [RunIn].
	Exec  func(harness.Command) harness.ExecResult
	Model func(harness.ModelCall) (harness.ModelResult, *harness.Error)
	// Attempt answers the attempt effect. Its results are renumbered from 1, and an empty EndedBy becomes "agent".
	Attempt func(harness.AttemptCall) (harness.AttemptResult, *harness.Error)
	// Agent answers the agent effect. An empty EndedBy becomes "agent". See also [Harness.InSubAgent].
	Agent func(harness.AgentCall) (harness.AgentResult, *harness.Error)
	// Files is what the files effect reads and writes. A key is a clean path: relative for a file in the workspace, which is /app,
	// and otherwise absolute. Executables collects the keys that were written as executable.
	Files       map[string]string
	Executables []string

	// These fields are sent with every later event. Change them to simulate the episode's progress.
	Elapsed       time.Duration
	Left          harness.Budget
	Seed          uint64
	TokensUsed    int
	ContextTokens int
	ContextWindow int
	Conversation  string
	SubAgent      bool
	// AgentTools names the agent's own tools. The default is "bash" alone.
	AgentTools []string
	// Models are the aliases that the harness may choose, as with --alias.
	Models []string
	// Memory is sent with the start and learn events. [Harness.Learn] changes it.
	Memory string

	// Notes collects the notes that the harness has attached to its decisions so far.
	Notes []string
	// Reply is the reply of the latest [Harness.AfterModel] as the agent would get it, after the harness's edits.
	Reply harness.Message
	// Ended is true once the harness has ended the episode. FinalText is the text that it ended with.
	Ended     bool
	FinalText string
	// Adopted is the number of the attempt whose work the harness chose as the episode's result, or 0.
	Adopted int

	t             Test
	module        *host.Module
	instance      *host.Instance
	conversations map[string]*conversation
	tools         []abi.Tool
	hidden        []string
	turn          uint32
	refused       uint32
	attempts      uint32
	inAttempt     bool
	inSubAgent    bool
}

// New builds the package under test, once, and starts a fresh instance of it.
func New(t testing.TB) *Harness {
	t.Helper()
	return Open(t, ".")
}

// Open is [New] for the Go package in another folder, or for a .wasm file built from any language.
func Open(t testing.TB, path string) *Harness {
	t.Helper()
	module, err := load(path)
	if err != nil {
		t.Fatal(err)
	}
	return Attach(t, module)
}

// Test is the part of [testing.TB] that a [Harness] uses. Fatal must not return.
type Test interface {
	Helper()
	Fatal(args ...any)
	Logf(format string, args ...any)
	Context() context.Context
	Cleanup(func())
}

// Attach is [New] for a module that is loaded already.
func Attach(t Test, module *host.Module) *Harness {
	t.Helper()
	h := &Harness{
		Seed: 1, Left: harness.Budget{ModelCalls: 200, Tokens: 20_000_000, Time: 30 * time.Minute}, Conversation: abi.MainConversation,
		ContextWindow: 200_000, AgentTools: []string{shellTool},
		t: t, module: module, conversations: map[string]*conversation{}, tools: module.Manifest().Tools,
	}
	var err error
	h.instance, err = module.Start(host.Effects{
		abi.EffectExec: h.exec, abi.EffectModel: h.ask, abi.EffectAttempt: h.attempt, abi.EffectFiles: h.file, abi.EffectAgent: h.agent,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.instance.Close() })
	return h
}

// Fire sends any event, after filling in the fields common to all events. It returns a [*host.Fault] instead of failing the test.
func (h *Harness) Fire(e *abi.Event) (*abi.Decision, error) {
	h.t.Helper()
	if e.Hook == abi.HookLearn && e.Learn != nil {
		return h.learn(e)
	}
	if h.Ended {
		return nil, fmt.Errorf("%s has ended the episode, so a run would not fire %v", h.module.Name(), e.Hook)
	}
	e.Conversation, e.SubAgent = cmp.Or(e.Conversation, h.Conversation), e.SubAgent || h.SubAgent
	if h.conversations[e.Conversation] == nil {
		h.conversations[e.Conversation] = new(conversation)
	}
	if e.BeforeModel != nil {
		h.turn++
		c := h.conversations[e.Conversation]
		e.BeforeModel.Messages, c.retried = append(c.retried, e.BeforeModel.Messages...), nil
	}
	if value(e.Start).Attempt != 0 {
		h.inAttempt = true
	}
	e.Turn = h.turn
	d, err := h.call(h.instance, e)
	if err != nil {
		return nil, err
	}
	if err := h.carryOut(e, d); err != nil {
		_ = h.instance.Close() // the host closes an instance after any other fault too
		return nil, &host.Fault{Harness: h.module.Name(), Hook: e.Hook, Kind: host.FaultDecision, Cause: "made an invalid decision: " + err.Error()}
	}
	return d, nil
}

func (h *Harness) call(instance *host.Instance, e *abi.Event) (*abi.Decision, error) {
	h.t.Helper()
	e.ElapsedMS, e.Seed = uint64(h.Elapsed.Milliseconds()), h.Seed
	e.Left = &abi.Budget{ModelCalls: uint32(h.Left.ModelCalls), Tokens: uint64(h.Left.Tokens), TimeMS: uint64(h.Left.Time.Milliseconds())}
	result, err := instance.Call(h.t.Context(), e)
	if result.Log != "" {
		h.t.Logf("%v printed: %s", e.Hook, result.Log)
	}
	if err != nil {
		return nil, err
	}
	h.Notes = append(h.Notes, result.Decision.Notes...)
	return result.Decision, nil
}

func (h *Harness) must(e *abi.Event) *abi.Decision {
	h.t.Helper()
	d, err := h.Fire(e)
	if err != nil {
		h.t.Fatal(err)
	}
	return d
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// modules holds a loader for each path. A module stays loaded until the test binary exits.
var modules sync.Map

func load(path string) (*host.Module, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	once, _ := modules.LoadOrStore(path, sync.OnceValues(func() (*host.Module, error) {
		read := build
		if filepath.Ext(path) == ".wasm" {
			read = os.ReadFile
		}
		wasm, err := read(path)
		if err != nil {
			return nil, err
		}
		return compile(wasm, strings.TrimSuffix(filepath.Base(path), ".wasm"))
	}))
	return once.(func() (*host.Module, error))()
}

// compile loads a module through cavesson's own cache, so an unchanged harness loads at once. If the cache fails, it is skipped.
func compile(wasm []byte, name string) (*host.Module, error) {
	dir := os.Getenv("CAVESSON_CACHE_DIR")
	if user, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(user, "cavesson")
	}
	if dir != "" {
		m, err := host.Load(context.Background(), wasm, host.Config{Name: name, CacheDir: filepath.Join(dir, "compiled")})
		if err == nil || errors.As(err, new(*host.Fault)) {
			return m, err
		}
	}
	return host.Load(context.Background(), wasm, host.Config{Name: name})
}

func build(dir string) ([]byte, error) {
	temp, err := os.MkdirTemp("", "harnesstest")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	touch(dir)
	out := filepath.Join(temp, "harness.wasm")
	cmd := exec.Command("go", "build", "-trimpath", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s -w", "-o", out, ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", dir, err, output)
	}
	return os.ReadFile(out)
}

// touch stats every source file under dir, so that editing one invalidates go test's cached result. go test tracks only the files
// that the test process itself looked at, and not those that the child `go build` reads.
func touch(dir string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != dir && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
}
