package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/replycache"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A fileSet is files that a worker has been sent. Each copy of them is checked against the manifest.
type fileSet struct {
	dir      string
	manifest workspace.Manifest
}

func (t fileSet) files() string { return filepath.Join(t.dir, treeDir) }

func (t fileSet) stage(dst string) error {
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return err
	}
	return workspace.Copy(t.files(), dst, t.manifest)
}

type replies struct {
	*replycache.Cache
	dir string
}

// A stock is what a worker keeps between jobs. Only image layers and compiled code outlast it, in the cache.
type stock struct {
	trees   shelf[fileSet]
	modules shelf[*build.Harness]
	replies shelf[replies]
}

func newStock() *stock {
	s := new(stock)
	s.trees.spare, s.trees.discard = 64, func(t fileSet) { _ = files.RemoveAll(t.dir) }
	s.modules.spare, s.modules.discard = 32, func(h *build.Harness) { _ = h.Close() }
	s.replies.spare, s.replies.discard = 4096, func(r replies) { _ = files.RemoveAll(r.dir) }
	return s
}

// A shift is one job on a machine. What it takes from the stock stays until ctx ends.
type shift struct {
	*machine
	lease *lease
	ctx   context.Context
}

func (s shift) tree(name string) (fileSet, error) {
	return s.stock.trees.take(s.ctx, name, func() (t fileSet, err error) {
		if t.dir, err = s.scratch.Make(); err != nil {
			return t, err
		}
		err = s.lease.fetch(name, func(r io.Reader) error { return unpackTar(r, t.dir, trusted) })
		if err == nil {
			err = readAbout(t.dir, trusted.bytes, &t.manifest)
		}
		if err != nil {
			_ = files.RemoveAll(t.dir) // what stays is removed with the whole scratch folder
		}
		return t, err
	})
}

func (s shift) harness(spec *harnessSpec) (*build.Harness, error) {
	if err := host.CheckEngine(spec.Engine); err != nil {
		return nil, unfit{err}
	}
	return s.stock.modules.take(s.ctx, fmt.Sprint(*spec), func() (*build.Harness, error) {
		var wasm []byte
		err := s.lease.fetch(spec.Module, func(r io.Reader) (err error) {
			wasm, err = io.ReadAll(io.LimitReader(r, host.MaxModuleBytes+1))
			return err
		})
		if err != nil || digest.Bytes(wasm) != spec.Module {
			return nil, cmp.Or(err, errors.New("the module does not match its digest"))
		}
		b := s.Builder
		b.Engine = spec.Engine
		return b.LoadModule(s.lease.ctx, host.Config{Name: spec.Name, Limits: spec.Limits}, wasm)
	})
}

func (s shift) sharing(scope string) (*replycache.Episode, error) {
	r, err := s.stock.replies.take(s.ctx, scope, func() (replies, error) {
		dir, err := s.scratch.Make()
		return replies{replycache.New(dir), dir}, err
	})
	return r.Episode(scope), err
}

func (s shift) site(spec siteSpec) (*rootfs.RootFS, error) {
	at := &rootfs.RootFS{Workdir: spec.Workdir, Env: spec.Env, Image: spec.Image}
	if spec.Files != "" {
		t, err := s.tree(spec.Files)
		if at.Files, at.Manifest = t.files(), t.manifest; err != nil || t.manifest.Digest() != spec.Files {
			return nil, cmp.Or(err, errors.New("the task's manifest does not match its digest"))
		}
	}
	if spec.Image == nil {
		return at, nil
	} else if spec.Arch != runtime.GOARCH {
		return nil, unfit{fmt.Errorf("the tasks' images are for %s, and this machine is %s; use a coordinator of the workers' architecture", spec.Arch, runtime.GOARCH)}
	}
	for i, id := range spec.Image.Layers {
		var err error
		at.Image.Layers[i], err = s.images.Layer(s.lease.ctx, id, func(read func(io.Reader) error) error { return s.lease.fetch(id, read) })
		if err != nil {
			return nil, err
		}
	}
	return at, nil
}

// A shelf keeps what is costly to make: all that is in use, and so many of the latest that are not.
type shelf[T any] struct {
	spare   int
	discard func(T)

	mu    sync.Mutex
	items map[string]*item[T]
	idle  []string // the oldest first
}

type item[T any] struct {
	value T
	made  bool
	turn  chan struct{}
	users int
}

// take keeps the item until ctx ends. One caller at a time tries to make it.
func (s *shelf[T]) take(ctx context.Context, name string, create func() (T, error)) (value T, err error) {
	s.mu.Lock()
	if s.items == nil {
		s.items = map[string]*item[T]{}
	}
	it := s.items[name]
	if it == nil {
		it = &item[T]{turn: make(chan struct{}, 1)}
	} else if it.users == 0 {
		s.idle = slices.DeleteFunc(s.idle, func(other string) bool { return other == name })
	}
	s.items[name], it.users = it, it.users+1
	s.mu.Unlock()
	defer func() { context.AfterFunc(ctx, func() { s.put(name, it) }) }() // not while it is being made
	select {
	case it.turn <- struct{}{}:
		defer func() { <-it.turn }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	if !it.made {
		it.value, err = create()
		it.made = err == nil
	}
	return it.value, err
}

func (s *shelf[T]) put(name string, it *item[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if it.users--; it.users > 0 {
		return
	}
	if s.idle = append(s.idle, name); len(s.idle) > s.spare {
		if old := s.items[s.idle[0]]; old.made {
			s.discard(old.value)
		}
		delete(s.items, s.idle[0])
		s.idle = s.idle[1:]
	}
}
