package cache

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// The parts of the image cache. Package image fills them.
const (
	Images    = "images"     // a folder for each image, named by a digest
	Names     = "names"      // in Images: files that each hold such a name
	AboutFile = "image.json" // in an image's folder: an About, and more
)

// About spares a listing the walk through an image.
type About struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// kinds are the subfolders that the program writes. CAVESSON_CACHE_DIR may name a folder that holds others.
var kinds = []string{Images, "built", "compiled", "prebuilt", "checks"}

// entryName matches a digest with a prefix or an extension, and work that was broken off.
var entryName = text.LazyRegexp(`^([\w-]+[:-])?[0-9a-f]{64}(\.\w+)?$|^(new|cavesson-scratch)-\d+$`)

// An Entry is one thing in the cache.
type Entry struct {
	Kind     string    `json:"kind"`           // its subfolder
	Name     string    `json:"name,omitempty"` // an image's
	Path     string    `json:"path"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	// Ours is false for what the program did not write, which is never pruned.
	Ours bool `json:"ours"`
}

// List describes all that lies in the subfolders of root, which need not exist.
func List(root string) ([]Entry, error) {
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

func (e *Entry) readAbout() bool {
	var about About
	info, statErr := os.Stat(e.Path)
	data, err := os.ReadFile(filepath.Join(e.Path, AboutFile))
	if statErr != nil || err != nil || json.Unmarshal(data, &about) != nil {
		return false
	}
	e.Name, e.Bytes, e.LastUsed = about.Name, about.Bytes, info.ModTime()
	return true
}

// measure takes the last use from when files were read. Folders do not count, since this reads them.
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
			e.Bytes += share(info)
			times = append(times, lastRead(path))
		}
		e.LastUsed = slices.MaxFunc(times, time.Time.Compare)
		return nil
	})
}
