// Package cache lists and prunes what the program keeps between runs, and has the locks that say what is in use.
package cache

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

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
	f, err := files.WaitForSharedLock(ctx, root)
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
	f, err := files.WaitForSharedLock(ctx, dir)
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // a read-only cache still serves
	return f.Close, nil
}
