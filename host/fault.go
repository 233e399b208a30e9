package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/crash"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

// A Fault is something that a harness did wrong. Its text names the harness, the hook and the cause, on one line that
// is safe to print.
type Fault struct {
	// Harness is [Config.Name].
	Harness string `json:"harness"`
	// Hook is the hook that was running. It is [abi.HookUnspecified] during [Load].
	Hook abi.Hook  `json:"hook,omitempty"`
	Kind FaultKind `json:"kind"`
	// Cause continues a sentence that starts with the hook: "panicked at main.go:31: ...".
	Cause string `json:"cause"`
}

// FaultKind is the category of a fault.
type FaultKind string

// The kinds of fault.
const (
	FaultRefused  FaultKind = "refused"  // the module is not an acceptable harness
	FaultPanic    FaultKind = "panic"    // the harness's code panicked
	FaultTrap     FaultKind = "trap"     // the harness broke a rule of WebAssembly or of the ABI
	FaultExit     FaultKind = "exit"     // the harness exited
	FaultFuel     FaultKind = "fuel"     // the harness exceeded Limits.Fuel
	FaultMemory   FaultKind = "memory"   // the harness failed after reaching Limits.MemoryBytes
	FaultStack    FaultKind = "stack"    // the harness exceeded Limits.StackBytes
	FaultTimeout  FaultKind = "timeout"  // the harness exceeded Limits.Timeout
	FaultLimit    FaultKind = "limit"    // the harness slept, or exceeded the limit on its log, messages or effects
	FaultEffect   FaultKind = "effect"   // the harness asked for an effect that it may not use
	FaultDecision FaultKind = "decision" // the harness's decision cannot be carried out
)

// Error returns the fault as a sentence: "clip: after_tool panicked at main.go:31: ...".
func (f *Fault) Error() string {
	switch {
	case f.Kind == FaultRefused:
		return f.Harness + ": " + f.Cause
	case f.Hook == abi.HookUnspecified:
		return f.Harness + ": init " + f.Cause
	}
	return f.Harness + ": " + f.Hook.String() + " " + f.Cause
}

func (s *session) fault(kind FaultKind, format string, args ...any) error {
	return &Fault{Harness: s.module.name, Hook: s.hook, Kind: kind, Cause: printable(fmt.Sprintf(format, args...))}
}

// explain turns the error that ended a call into a [*Fault], unless an effect failed or the call's context ended.
func (s *session) explain(err error) error {
	var outside hostError
	var fault *Fault
	limits := &s.module.limits
	switch {
	case errors.As(err, &outside):
		s.located = true // if it is a fault, it is another instance's
		return outside.error
	case errors.As(err, &fault):
		return err
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case errors.Is(err, machine.ErrFuel):
		return s.fault(FaultFuel, "ran out of fuel (%d for each call); look for an endless loop, or do less work", limits.Fuel)
	case errors.Is(err, machine.ErrStack):
		return s.fault(FaultStack, "overflowed its stack of %s; look for endless recursion", size(limits.StackBytes))
	case errors.Is(err, machine.ErrTimeout):
		return s.fault(FaultTimeout, "ran for more than %v; do less work", limits.Timeout)
	case errors.Is(err, wasi.ErrSleep):
		return s.fault(FaultLimit, "tried to sleep for more than %v; no time passes inside a hook, so remove the wait", wasi.MaxSleep)
	case errors.Is(err, wasi.ErrLog):
		return s.fault(FaultLimit, "flooded its log, which holds %s for each episode; print less", size(limits.LogBytes))
	}
	return s.explainCrash(err)
}

func (s *session) explainCrash(err error) error {
	report, panicked := crash.Find(string(s.wasi.Log))
	if report.Position != "" {
		report.Position = " at " + report.Position
	}
	var status wasi.Exit
	if s.module.interpreter != nil && errors.As(err, &status) && s.answer != nil {
		return s.explainException(status)
	}
	switch {
	case s.machine.MemoryDenied():
		return s.fault(FaultMemory, "ran out of memory%s (the limit is %s); keep less", report.Position, size(s.module.limits.MemoryBytes))
	case panicked:
		return s.fault(FaultPanic, "panicked%s: %s", report.Position, report.Message)
	case errors.As(err, &status):
		return s.fault(FaultExit, "exited with status %d; return instead, and use End to finish the episode", uint32(status))
	case s.module.interpreter != nil && strings.Contains(err.Error(), "unreachable"): // how its libc refuses to block
		return s.fault(FaultTrap, "trapped: %v; if it waits for a lock or a queue, remove the wait, since a harness has one thread", err)
	}
	return s.fault(FaultTrap, "trapped: %v", err)
}

// explainException returns the fault that an interpreter has described before it exited.
func (s *session) explainException(status wasi.Exit) error {
	s.located = true
	switch status {
	case script.ExitOutOfMemory:
		return s.fault(FaultMemory, "ran out of memory%s (the limit is %s); keep less", s.answer, size(s.module.limits.MemoryBytes))
	case script.ExitTooDeep:
		return s.fault(FaultStack, "%s", s.answer)
	}
	return s.fault(FaultPanic, "%s", s.answer)
}

// locate adds the place in the source to a fault for which the host has stopped an interpreter. The instance is never used again.
func (s *session) locate(err error) {
	fault, ok := errors.AsType[*Fault](err)
	if !ok || s.module.interpreter == nil || s.located {
		return
	}
	const room = 64 << 10
	log := s.wasi.Log
	s.wasi.Log, s.wasi.LogRoom = nil, room
	s.hook = abi.HookUnspecified                                                  // which allows no effect
	_, _ = s.machine.Call(s.ctx, s.machine.Func(script.ExportLocate), s.stack[:]) // after a failure, the log has what could be printed
	if position := crash.InPython(string(s.wasi.Log)); position != "" {
		what, advice, hasAdvice := strings.Cut(fault.Cause, "; ")
		if strings.Contains(what, ",") {
			what += ","
		}
		fault.Cause = what + " at " + printable(position)
		if hasAdvice {
			fault.Cause += "; " + advice
		}
	}
	s.wasi.Log = log
}

// printable shortens text that may come from a guest, and escapes it so that it is safe for a terminal.
func printable(text string) string {
	const most = 1000
	if len(text) > most {
		text = text[:most] + "..."
	}
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func size(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
