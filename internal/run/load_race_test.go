//go:build race

package run

// The built-in agent is this binary, which takes far more memory with the race detector in it.
func init() { loadMemory *= 4 }
