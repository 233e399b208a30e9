// Package cache lists and prunes what the program keeps between runs, and has the locks that say what is in use.
package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"
)

var errHeld = errors.New("another process holds it")

// held keeps Hold's files from being collected, which would close them.
var held sync.Map

// Hold keeps a prune away from all of the cache at root but its images, until this process ends.
func Hold(ctx context.Context, root string) error {
	if _, ok := held.Load(root); ok {
		return nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	f, err := wait(ctx, func() (*os.File, error) { return open(root, false) })
	if err != nil {
		return err
	}
	if _, lost := held.LoadOrStore(root, f); lost {
		return f.Close()
	}
	return nil
}

// Use keeps a prune away from one image's folder until release, and counts as its last use. The error is
// fs.ErrNotExist if there is no such folder.
func Use(ctx context.Context, dir string) (release func() error, err error) {
	f, err := wait(ctx, func() (*os.File, error) { return open(dir, false) })
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // a read-only cache still serves
	return f.Close, nil
}

// Turn waits until nobody else, in any process, has the turn that the file at path stands for.
func Turn(ctx context.Context, path string) (release func(), err error) {
	f, err := wait(ctx, func() (*os.File, error) {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = lock(f, true); errors.Is(err, fs.ErrNotExist) {
			err = errHeld // its last holder has just removed it
		}
		return f, err
	})
	return func() { _, _ = os.Remove(path), f.Close() }, err
}

func open(path string, exclusive bool) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return f, lock(f, exclusive)
}

// wait polls, because a blocked flock cannot be cancelled.
func wait(ctx context.Context, try func() (*os.File, error)) (*os.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if f, err := try(); !errors.Is(err, errHeld) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
