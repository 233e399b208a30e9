//go:build !linux

package checkpoint

import (
	"context"
	"errors"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
)

var errNeedsLinux = errors.New("checkpoints need Linux")

// A Recorder stores nothing on this system, which has no fences.
type Recorder struct{}

// NewRecorder returns a Recorder whose Take fails.
func NewRecorder(string, *rootfs.Copy, *sandbox.Fence, secret.Set) *Recorder { return &Recorder{} }

// Take always fails.
func (*Recorder) Take(context.Context) (name string, err error) { return "", errNeedsLinux }

// Close does nothing.
func (*Recorder) Close() {}

// RestoreBeforeStart always fails.
func (*Checkpoint) RestoreBeforeStart(context.Context, *rootfs.Copy) error { return errNeedsLinux }

// RestoreInFence always fails.
func (*Checkpoint) RestoreInFence(context.Context, *sandbox.Fence) error { return errNeedsLinux }
