//go:build !linux

package files

import "errors"

const canSyncFileSystem = false

func syncFileSystem(string) error { return errors.ErrUnsupported }

// Full returns nil, because it matters only where a fence can run.
func (*Scratch) Full() error { return nil }
