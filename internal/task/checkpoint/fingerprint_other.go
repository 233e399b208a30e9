//go:build !linux

package checkpoint

import "context"

// A Fingerprinter reads nothing on this system, which has no fences.
type Fingerprinter struct{}

// Fingerprinter returns a Fingerprinter whose Take fails.
func (*Recorder) Fingerprinter() *Fingerprinter { return &Fingerprinter{} }

// Take always fails.
func (*Fingerprinter) Take(context.Context) (string, error) { return "", errNeedsLinux }

// Close does nothing.
func (*Fingerprinter) Close() {}
