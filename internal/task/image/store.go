package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// cacheFormat is part of every cache key. Change it whenever the same image would be unpacked into different folders.
const cacheFormat = "1"

const rootfs = "rootfs"

// A Store fetches, builds and caches images. It is safe for concurrent use, and several processes may share its folder.
type Store struct {
	// Dir is the cache's root.
	Dir string
	// Replace maps an image's name, in any equivalent spelling, to another source. The key "*" matches every other base image.
	Replace map[string]string
	// Progress, if set, is told about slow operations. It may be called from several goroutines.
	Progress func(Progress)

	mu   sync.Mutex
	held map[string]*entry
	used sync.Map // the keys of Replace that have matched an image
}

// An entry is one folder of the cache, with the metadata stored in it. It is created atomically.
type entry struct {
	cache.About
	Digest     string   `json:"digest"`
	Env        []string `json:"env,omitempty"`
	Workdir    string   `json:"workdir,omitempty"`
	User       string   `json:"user,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Triggers   bool     `json:"triggers,omitempty"`

	dir     string
	release func() error
}

// imageOver returns the image that consists of e's folder on top of the layers below.
func (e *entry) imageOver(below []string) *Image {
	return &Image{Digest: e.Digest, Layers: append([]string{filepath.Join(e.dir, rootfs)}, below...), Env: slices.Clone(e.Env),
		Workdir: e.Workdir, User: e.User, Entrypoint: slices.Clone(e.Entrypoint), hasOnBuild: e.Triggers}
}

// Close releases the images that s has returned, so that `cavesson cache prune` may remove them.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.held {
		err = errors.Join(err, e.release())
	}
	s.held = nil
	return err
}

func fileName(key string) string { return strings.TrimPrefix(digest.Of(cacheFormat, key), "sha256:") }

func (s *Store) path(parts ...string) string {
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		dir = s.Dir
	}
	return filepath.Join(append([]string{dir, cache.Images}, parts...)...)
}

// byName returns the cache entry that key, such as a registry reference, last resolved to. If there is none, one caller runs find
// and records the result, while other callers wait for it.
func (s *Store) byName(ctx context.Context, key string, find func() (*entry, error)) (*entry, error) {
	file := s.path(cache.Names, fileName(key))
	recall := func() *entry {
		if id, err := os.ReadFile(file); err == nil && len(id) == len(filepath.Base(file)) {
			e, _ := s.acquire(ctx, string(id))
			return e
		}
		return nil
	}
	if e := recall(); e != nil {
		return e, nil
	}
	unlock, err := s.lock(ctx, file)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if e := recall(); e != nil {
		return e, nil
	}
	e, err := find()
	if err != nil {
		return nil, err
	}
	return e, os.WriteFile(file, []byte(filepath.Base(e.dir)), 0o600)
}

// byContent returns the entry for the content that key identifies. If it is not cached, fill creates it in an empty folder.
func (s *Store) byContent(ctx context.Context, key string, fill func(dir string) (*entry, error)) (*entry, error) {
	id := fileName(key)
	if e, err := s.acquire(ctx, id); err == nil {
		return e, nil
	}
	unlock, err := s.lock(ctx, s.path(cache.Names, id))
	if err != nil {
		return nil, err
	}
	defer unlock()
	for range 3 { // a prune can remove the entry between create and acquire
		if e, err := s.acquire(ctx, id); !errors.Is(err, fs.ErrNotExist) {
			return e, err
		}
		if err := s.create(id, fill); err != nil {
			return nil, err
		}
	}
	return s.acquire(ctx, id)
}

func (s *Store) lock(ctx context.Context, file string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the cache of images: %w; set CAVESSON_CACHE_DIR to a writable folder", err)
	}
	return files.WaitForLock(ctx, file+".lock")
}

// create calls fill to build a cache entry in a scratch folder, and then renames the folder into place, replacing a damaged entry.
func (s *Store) create(id string, fill func(dir string) (*entry, error)) error {
	work, err := files.NewScratchIn(s.path())
	if err != nil {
		return err
	}
	defer work.Close()
	dir := filepath.Join(work.Path(), "new")
	if err := os.MkdirAll(filepath.Join(dir, rootfs), 0o755); err != nil {
		return err
	}
	e, err := fill(dir)
	if err != nil {
		if work.Full() != nil {
			return fmt.Errorf("%w; the cache's disk is full: run cavesson cache prune, or set CAVESSON_CACHE_DIR", err)
		}
		return err
	}
	about, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := fence.Give(filepath.Join(dir, rootfs)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, cache.AboutFile), about, 0o600); err != nil {
		return err
	}
	_ = os.Rename(s.path(id), filepath.Join(work.Path(), "damaged"))
	return os.Rename(dir, s.path(id))
}

// acquire returns a cached entry, and protects it from pruning until Close. The error is fs.ErrNotExist if it is missing or damaged.
func (s *Store) acquire(ctx context.Context, id string) (*entry, error) {
	s.mu.Lock()
	e := s.held[id]
	s.mu.Unlock()
	if e != nil {
		return e, nil
	}
	release, err := cache.Use(ctx, s.path(id))
	if err != nil {
		return nil, err
	}
	e = &entry{dir: s.path(id), release: release}
	about, err := os.ReadFile(filepath.Join(e.dir, cache.AboutFile))
	_, statErr := os.Stat(filepath.Join(e.dir, rootfs))
	if err != nil || statErr != nil || json.Unmarshal(about, e) != nil {
		return nil, errors.Join(fs.ErrNotExist, release())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.held[id]; first != nil {
		return first, release()
	}
	if s.held == nil {
		s.held = map[string]*entry{}
	}
	s.held[id] = e
	return e, nil
}
