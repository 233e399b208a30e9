//go:build !linux

package files

import "errors"

const canSyncFileSystem = false

func syncFileSystem(string) error { return errors.ErrUnsupported }

// Full always returns nil: a full disk needs detecting only on Linux, where fences run.
func (*Scratch) Full() error { return nil }
