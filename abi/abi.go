// Package abi is the contract between a host and a harness: the names of a module's imports and exports, the messages
// of hooks.proto, and their codec. It uses only the standard library, and no reflection.
//
// Harness authors use the guest SDK instead. docs/abi.md describes the protocol for other languages.
package abi

//go:generate go run ./internal/gen

// Module is the module that a harness imports from. Its name is the ABI's version.
const Module = "cavesson_v1"

// Revision counts additions to this version of the ABI. See [Manifest].
const Revision = 2

// MainConversation is the [Event.Conversation] of the agent's first, and usually only, conversation.
const MainConversation = "main"

// The functions that a harness may import from [Module]. Every parameter and result is an i32.
const (
	// ImportRead is read(ptr, len). It copies the pending message, whose length the host has told, to ptr.
	ImportRead = "read"
	// ImportWrite is write(ptr, len). It hands over the answer to the running export, at most once.
	ImportWrite = "write"
	// ImportEffect is effect(ptr, len) -> len. It carries out an [EffectCall] and leaves an [EffectReply] pending.
	ImportEffect = "effect"
)

// What a harness exports.
const (
	// ExportMemory is the module's one memory.
	ExportMemory = "memory"
	// ExportInitialize is optional. It runs once, at load; every instance starts from the state that it leaves.
	ExportInitialize = "_initialize"
	// ExportDescribe is cavesson_describe(). It runs once, after initialisation, and writes a [Manifest].
	ExportDescribe = "cavesson_describe"
	// ExportHook is cavesson_hook(len). An [Event] of that length is pending, and it may write a [Decision].
	ExportHook = "cavesson_hook"
)

// Effect returns the effect that c asks for, or [EffectUnspecified] unless it asks for exactly one.
func (c *EffectCall) Effect() (asked Effect) {
	if c.ReadFile != nil && c.WriteFile != nil {
		return EffectUnspecified
	}
	for effect, set := range [...]bool{
		EffectExec: c.Exec != nil, EffectModel: c.Model != nil, EffectAttempt: c.Attempt != nil,
		EffectFiles: c.ReadFile != nil || c.WriteFile != nil, EffectAgent: c.Agent != nil,
	} {
		if !set {
			continue
		}
		if asked != EffectUnspecified {
			return EffectUnspecified
		}
		asked = Effect(effect)
	}
	return asked
}

// Error returns e's message.
func (e *Error) Error() string { return e.Message }
