package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// ErrLocked means that another process holds a file lock. A lock lasts until it is released or its process dies.
var ErrLocked = errors.New("another process holds it")

// Lock takes an exclusive lock on a file, which it creates if need be. It fails with [ErrLocked] if another process holds the lock.
func Lock(path string) (release func() error, err error) {
	if runtime.GOOS == "windows" { // Locks protect run folders, and Windows cannot run trials.
		return nil, errors.ErrUnsupported
	}
	// Retry for a moment: if the lock's holder was killed, a child that it forked shares the lock until the child execs or dies.
	ctx, cancel := context.WithTimeoutCause(context.Background(), 500*time.Millisecond, ErrLocked)
	defer cancel()
	f, err := waitFor(ctx, func() (*os.File, error) { return createAndLock(path, 0o644) })
	if err != nil {
		return nil, err
	}
	return f.Close, nil
}

// WaitForLock waits for an exclusive lock on a file, which it creates. Calling release removes the file.
func WaitForLock(ctx context.Context, path string) (release func(), err error) {
	f, err := waitFor(ctx, func() (*os.File, error) { return createAndLock(path, 0o600) })
	if err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(path)
		_ = f.Close()
	}, nil
}

// WaitForSharedLock waits for a shared lock on an existing file or folder. [TryLock] fails on it until the result is closed.
func WaitForSharedLock(ctx context.Context, path string) (*os.File, error) {
	return waitFor(ctx, func() (*os.File, error) { return openAndLock(path, os.Open, false) })
}

// TryLock takes an exclusive lock on an existing file or folder until the result is closed, or fails with [ErrLocked].
func TryLock(path string) (*os.File, error) { return openAndLock(path, os.Open, true) }

func createAndLock(path string, mode fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|noFollow, mode)
	if err != nil {
		return nil, err
	}
	f, err = lockOrClose(f, true)
	if errors.Is(err, fs.ErrNotExist) { // The previous holder has just removed the file. ErrLocked makes the caller retry.
		return nil, ErrLocked
	}
	return f, err
}

func openAndLock(path string, open func(string) (*os.File, error), exclusive bool) (*os.File, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	return lockOrClose(f, exclusive)
}

// lockOrClose locks f without waiting, or closes it. The error is fs.ErrNotExist if f was removed before it was locked.
func lockOrClose(f *os.File, exclusive bool) (*os.File, error) {
	err := flock(f, exclusive)
	if err == nil && !stillHasItsName(f) {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func stillHasItsName(f *os.File) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(opened, named)
}

// waitFor repeats try for as long as it returns [ErrLocked]. It polls because a blocked flock cannot be cancelled.
func waitFor(ctx context.Context, try func() (*os.File, error)) (*os.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if f, err := try(); !errors.Is(err, ErrLocked) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
