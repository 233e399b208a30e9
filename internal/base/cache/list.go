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
	Names     = "names"      // a subfolder of Images, whose files each hold the digest of one image
	AboutFile = "image.json" // a file in each image's folder, whose JSON includes an About
)

// About is the summary stored with an image, so that listing the cache need not walk the image's files.
type About struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// kinds are the subfolders that the program writes. CAVESSON_CACHE_DIR may name a folder that holds others.
var kinds = []string{Images, "built", "compiled", "prebuilt", "checks"}

// entryName matches the names that the program gives to entries: a digest, perhaps with a prefix or an extension, or a
// temporary name left by interrupted work.
var entryName = text.LazyRegexp(`^([\w-]+[:-])?[0-9a-f]{64}(\.\w+)?$|^(new|cavesson-scratch)-\d+$`)

// An Entry is one file or folder directly inside a subfolder of the cache.
type Entry struct {
	Kind     string    `json:"kind"`           // the subfolder of the cache that holds it
	Name     string    `json:"name,omitempty"` // set only for an image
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

// readAbout fills in an image's entry from its [AboutFile], and reports whether it could.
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

// measure walks the entry to find its size and its last use. It ignores when folders were read, because the walk itself reads
// them.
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
