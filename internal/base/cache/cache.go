// Package cache lists and prunes what the program keeps between runs, and has the locks that say what is in use.
package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// held keeps the lock files that Hold opened, by cache root. The garbage collector would otherwise close them.
var held sync.Map

// Hold protects everything in the cache at root, except its images, from [Prune] until this process ends.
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

// Use protects one image's folder from [Prune] until release is called, and records now as its last use. The error is
// fs.ErrNotExist if there is no such folder.
func Use(ctx context.Context, dir string) (release func() error, err error) {
	f, err := files.WaitForSharedLock(ctx, dir)
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // A read-only cache must still be usable.
	return f.Close, nil
}

// Pruned lists the entries that were old enough to prune: those that were removed, and those that were in use.
type Pruned struct {
	Removed []Entry `json:"removed"`
	InUse   []Entry `json:"in_use"`
}

// Prune removes our entries that were last used before the given time, except those that a running process holds.
func Prune(ctx context.Context, root string, before time.Time) (Pruned, error) {
	p := Pruned{Removed: []Entry{}, InUse: []Entry{}}
	entries, err := List(root)
	if err != nil {
		return p, err
	}
	for _, e := range entries {
		if ctx.Err() != nil {
			return p, context.Cause(ctx)
		}
		if !e.Ours || e.LastUsed.After(before) {
			continue
		}
		err := remove(root, e)
		switch {
		case err == nil:
			p.Removed = append(p.Removed, e)
		case errors.Is(err, files.ErrLocked):
			p.InUse = append(p.InUse, e)
		case !errors.Is(err, fs.ErrNotExist):
			return p, err
		}
	}
	dropNames(filepath.Join(root, Images))
	return p, nil
}

// remove deletes one entry. It renames the entry first, so that a prune that is killed leaves no partial entry behind.
func remove(root string, e Entry) error {
	lockPath := root
	if e.Kind == Images {
		lockPath = e.Path
	}
	f, err := files.TryLock(lockPath)
	if err != nil {
		return err
	}
	defer f.Close()
	trash, err := files.NewScratchIn(filepath.Dir(e.Path))
	if err != nil { // A full disk has no room for a new folder, so remove the entry in place.
		return errors.Join(os.RemoveAll(filepath.Join(e.Path, AboutFile)), files.RemoveAll(e.Path))
	}
	err = os.Rename(e.Path, filepath.Join(trash.Path(), "old"))
	return errors.Join(err, trash.Close())
}

// dropNames removes the files in [Names] that point to an image that no longer exists.
func dropNames(images string) {
	names, _ := os.ReadDir(filepath.Join(images, Names))
	for _, name := range names {
		path := filepath.Join(images, Names, name.Name())
		id, err := os.ReadFile(path)
		if err != nil || !entryName().MatchString(name.Name()) || !entryName().Match(id) {
			continue
		}
		if _, err := os.Stat(filepath.Join(images, string(id))); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(path)
		}
	}
}
