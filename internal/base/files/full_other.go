//go:build !linux

package files

// Full matters only where a fence can run.
func (*Scratch) Full() error { return nil }
