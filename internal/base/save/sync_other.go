//go:build !linux

package save

import "errors"

const canSyncFileSystem = false

func syncFileSystem(string) error { return errors.ErrUnsupported }
