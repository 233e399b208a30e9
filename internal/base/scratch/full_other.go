//go:build !linux

package scratch

// Full matters only where a fence can run.
func (*Dir) Full() error { return nil }
