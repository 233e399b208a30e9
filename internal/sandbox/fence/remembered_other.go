//go:build !linux

package fence

// CheckNoIPC returns ErrClosed.
func (*Fence) CheckNoIPC() error { return ErrClosed }

// NoteSecondUser does nothing.
func (*Fence) NoteSecondUser(string) {}
