//go:build !linux

package files

import "errors"

const canSyncFileSystem = false

func syncFileSystem(string) error { return errors.ErrUnsupported }
