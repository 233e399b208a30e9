package harnesscheck

import "github.com/cavesson-dev/cavesson/abi"

// SampleAnswers returns a function that gives one instance of a harness the canned replies that [Run] gives to its effects.
func SampleAnswers() func(*abi.EffectCall) *abi.EffectReply {
	return (&player{files: map[string]string{}}).answer
}
