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
	"fmt"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/host"
)

// A Harness is one instance of a module, in one episode. It is not safe for concurrent use.
type Harness struct {
	// Exec and Model answer the harness's effects. Using one that is nil fails the test.
	Exec  func(harness.Command) harness.ExecResult
	Model func(harness.ModelCall) (harness.ModelResult, *harness.Error)

	// These go into the next events. Change them to move the episode on.
	Elapsed       time.Duration
	Left          harness.Budget
	Seed          uint64
	TokensUsed    int
	ContextTokens int

	// Notes is all that the harness has noted.
	Notes []string
	// Ended is set once it has ended the episode, with FinalText.
	Ended     bool
	FinalText string

	t        testing.TB
	module   *host.Module
	instance *host.Instance
	history  []abi.Message
	retried  []abi.Message
	turn     uint32
	refused  uint32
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
	h := &Harness{t: t, module: module, Seed: 1, Left: harness.Budget{ModelCalls: 200, Tokens: 20_000_000, Time: 30 * time.Minute}}
	if h.instance, err = module.Start(host.Effects{abi.EffectExec: h.exec, abi.EffectModel: h.ask}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.instance.Close() })
	return h
}

// Fire sends any event, with the fields that all events have filled in. A fault is returned, as a [*host.Fault].
func (h *Harness) Fire(e *abi.Event) (*abi.Decision, error) {
	h.t.Helper()
	if e.Hook == abi.HookBeforeModel {
		h.turn++
	}
	e.Turn, e.ElapsedMS, e.Seed = h.turn, uint64(h.Elapsed.Milliseconds()), h.Seed
	e.Conversation = cmp.Or(e.Conversation, abi.MainConversation)
	e.Left = &abi.Budget{ModelCalls: uint32(h.Left.ModelCalls), Tokens: uint64(h.Left.Tokens), TimeMS: uint64(h.Left.Time.Milliseconds())}
	result, err := h.instance.Call(h.t.Context(), e)
	if result.Log != "" {
		h.t.Logf("%v printed: %s", e.Hook, result.Log)
	}
	if err != nil {
		return nil, err
	}
	d := result.Decision
	if h.Notes = append(h.Notes, d.Notes...); d.End != nil {
		h.Ended, h.FinalText = true, *d.End
	}
	return d, nil
}

func (h *Harness) must(e *abi.Event) *abi.Decision {
	h.t.Helper()
	d, err := h.Fire(e)
	if err != nil {
		h.t.Fatal(err)
	}
	return d
}

func (h *Harness) exec(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Exec
	if h.Exec == nil {
		return nil, fmt.Errorf("the harness ran %q; set Harness.Exec to answer it", c.Command)
	}
	r := h.Exec(harness.Command{Line: c.Command, Stdin: c.Stdin, Timeout: time.Duration(c.TimeoutMS) * time.Millisecond})
	return &abi.EffectReply{Exec: &abi.ExecReply{Output: r.Output, ExitCode: int32(r.ExitCode), TimedOut: r.TimedOut, Truncated: r.Truncated}}, nil
}

func (h *Harness) ask(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Model
	if h.Model == nil {
		return nil, fmt.Errorf("the harness made a side call of %d messages; set Harness.Model to answer it", len(c.Messages))
	}
	r, failure := h.Model(harness.ModelCall{System: c.System, Messages: c.Messages, Params: value(c.Params)})
	if failure != nil {
		return &abi.EffectReply{Error: failure}, nil
	}
	return &abi.EffectReply{Model: &abi.ModelReply{
		Text: r.Text, Finish: cmp.Or(r.Finish, abi.FinishDone), InputTokens: uint64(r.InputTokens), OutputTokens: uint64(r.OutputTokens),
	}}, nil
}

// value returns *p, or the zero value for nil.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
