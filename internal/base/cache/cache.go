// Package cache lists and prunes what cavesson keeps between runs, and has the locks that protect entries in use from pruning.
package cache

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// held keeps the lock files that Hold opened, by cache root, so that the garbage collector does not close them.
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

// Use protects one entry of [Images] from [Prune] until release is called, and records now as its last use. The error is
// fs.ErrNotExist if there is no such entry.
func Use(ctx context.Context, dir string) (release func() error, err error) {
	f, err := files.WaitForSharedLock(ctx, dir)
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // Ignore a failure to record the use: a read-only cache must still be usable.
	return f.Close, nil
}

// Pruned lists the entries that were old enough to prune: those that were removed, and those that were in use.
type Pruned struct {
	Removed []Entry `json:"removed"`
	InUse   []Entry `json:"in_use"`
}

// Prune removes the entries that cavesson wrote and last used before the given time, except those that a running process locks.
func Prune(ctx context.Context, root string, before time.Time) (Pruned, error) {
	p := Pruned{Removed: []Entry{}, InUse: []Entry{}}
	entries, err := listAll(root)
	if err != nil {
		return p, err
	}
	kept := neededByYounger(entries, before)
	for _, e := range entries {
		if ctx.Err() != nil {
			return p, context.Cause(ctx)
		}
		if !e.Ours || e.LastUsed.After(before) || kept[e.Path] {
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
	return Pruned{Removed: foldLayers(p.Removed), InUse: foldLayers(p.InUse)}, nil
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

// These name the folders and files of the container image cache, which package image writes.
const (
	Images    = "images"     // a folder for each image and each layer, named by a digest
	Names     = "names"      // a subfolder of Images, whose files each hold the name of one of those folders
	AboutFile = "image.json" // a file in each of those folders, whose JSON includes an About
)

// About is the summary stored with an image or a layer, so that listing the cache need not walk its files.
type About struct {
	Name  string `json:"name"`  // empty for a layer
	Bytes int64  `json:"bytes"` // of the files in this folder alone
	// Parent is the name of the folder that holds the layer below, if there is one.
	Parent string `json:"parent,omitempty"`
}

// kinds are the cache's subfolders that cavesson writes. CAVESSON_CACHE_DIR may name a folder that also has other subfolders.
var kinds = []string{Images, "built", "compiled", "prebuilt", "python", "checks", "logs"}

// entryName matches the names that the program gives to entries: a digest, perhaps with a prefix or an extension, or a
// temporary name left by interrupted work.
var entryName = text.LazyRegexp(`^([\w-]+[:-])?[0-9a-f]{64}(\.\w+)?$|^(new|cavesson-scratch)-\d+$`)

// An Entry is one file or folder directly inside a subfolder of the cache. An image's Bytes include the layers that it alone uses.
type Entry struct {
	Kind     string    `json:"kind"`           // the name of the cache's subfolder that holds the entry, or Layers
	Name     string    `json:"name,omitempty"` // set only for an image
	Path     string    `json:"path"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	// Ours is true if cavesson wrote the entry. Other entries are never pruned.
	Ours bool `json:"ours"`

	isLayer bool
	parent  string // the Path of the layer below
}

// List returns what the subfolders of root hold, so that every byte is in exactly one Entry. A missing root is no error.
func List(root string) ([]Entry, error) {
	entries, err := listAll(root)
	return foldLayers(entries), err
}

// listAll returns an Entry for each file or folder directly inside a subfolder of root.
func listAll(root string) ([]Entry, error) {
	folders, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries := []Entry{}
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		kind := folder.Name()
		children, err := os.ReadDir(filepath.Join(root, kind))
		if err != nil && slices.Contains(kinds, kind) {
			return nil, err
		}
		for _, child := range children {
			if kind == Images && child.Name() == Names {
				continue
			}
			e := Entry{Kind: kind, Path: filepath.Join(root, kind, child.Name())}
			e.Ours = slices.Contains(kinds, kind) && entryName().MatchString(child.Name()) && child.Type()&^fs.ModeDir == 0
			if kind != Images || !e.readAbout() {
				e.measure()
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// readAbout fills in an image's entry from its [AboutFile], and reports whether it could.
func (e *Entry) readAbout() bool {
	var about About
	info, statErr := os.Stat(e.Path)
	data, err := os.ReadFile(filepath.Join(e.Path, AboutFile))
	if statErr != nil || err != nil || json.Unmarshal(data, &about) != nil {
		return false
	}
	e.Name, e.Bytes, e.LastUsed = about.Name, about.Bytes, info.ModTime()
	e.isLayer = about.Name == ""
	if about.Parent != "" {
		e.parent = filepath.Join(filepath.Dir(e.Path), about.Parent)
	}
	return true
}

// measure walks the entry to find its size and last use. It ignores the access times of folders, which the walk changes.
func (e *Entry) measure() {
	_ = filepath.WalkDir(e.Path, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return nil
		}
		times := []time.Time{e.LastUsed, info.ModTime()}
		if info.Mode().IsRegular() {
			e.Bytes += sizePerLink(info)
			times = append(times, lastRead(path))
		}
		e.LastUsed = slices.MaxFunc(times, time.Time.Compare)
		return nil
	})
}
