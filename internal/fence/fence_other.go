//go:build !linux

package fence

import (
	"context"
	"errors"
	"net"
	"runtime"
)

// Fence cannot be started on this system.
type Fence struct{}

// Start fails: nothing untrusted runs without a fence.
func Start(context.Context, Spec) (*Fence, error) {
	return nil, errors.New("the fence needs Linux, and this is " + runtime.GOOS + "; run cavesson in a Linux virtual machine or WSL 2")
}

// Listener returns nil.
func (*Fence) Listener() net.Listener { return nil }

// Run returns ErrClosed.
func (*Fence) Run(context.Context, Command) (exit int, err error) { return -1, ErrClosed }

// Close does nothing.
func (*Fence) Close() error { return nil }

// Give does nothing.
func Give(string) error { return nil }
