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

// Pruned is what a prune did with the entries that were old enough.
type Pruned struct {
	Removed []Entry `json:"removed"`
	InUse   []Entry `json:"in_use"`
}

// Prune removes our entries that were last used before a time, but for those that a running process holds.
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
		switch err := remove(root, e); {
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

// remove renames first, so that a prune that is killed leaves no part of an entry under its name.
func remove(root string, e Entry) error {
	guard := root
	if e.Kind == Images {
		guard = e.Path
	}
	f, err := files.TryLock(guard)
	if err != nil {
		return err
	}
	defer f.Close()
	bin, err := files.NewScratchIn(filepath.Dir(e.Path))
	if err != nil { // a full disk has no room for a folder
		return errors.Join(os.RemoveAll(filepath.Join(e.Path, AboutFile)), files.RemoveAll(e.Path))
	}
	err = os.Rename(e.Path, filepath.Join(bin.Path(), "old"))
	return errors.Join(err, bin.Close())
}

// dropNames removes the names whose images have gone.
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
