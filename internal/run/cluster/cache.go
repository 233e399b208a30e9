package cluster

import (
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
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A fileTree is a folder of files that a worker has downloaded from the object store and unpacked.
type fileTree struct {
	dir      string
	manifest workspace.Manifest
}

// copyTo copies the files to an empty or new folder, and checks them against the manifest.
func (t fileTree) copyTo(dst string) error {
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return err
	}
	return workspace.Copy(filepath.Join(t.dir, treeDir), dst, t.manifest)
}

// tree returns the named folder of files from the object store. It downloads the folder unless it is cached.
func (r jobRun) tree(name string) (fileTree, error) {
	return r.trees.get(r.inUse, name, func() (t fileTree, err error) {
		if t.dir, err = r.scratch.Make(); err != nil {
			return t, err
		}
		if err = r.lease.readObject(name, func(archive io.Reader) error { return unpackTrusted(archive, t.dir, &t.manifest) }); err != nil {
			removeTemp(t.dir)
		}
		return t, err
	})
}

// rootFS returns the file system that spec describes, after it has downloaded the files or layers that this machine lacks.
func (r jobRun) rootFS(spec rootFSSpec) (root *rootfs.RootFS, err error) {
	root = &rootfs.RootFS{Workdir: spec.Workdir, Env: spec.Env, Service: spec.Service, StartTimeout: spec.StartTimeout}
	for _, described := range spec.Sidecars {
		sidecar, err := r.rootFS(described)
		if err != nil {
			return nil, err
		}
		root.Sidecars = append(root.Sidecars, sidecar)
	}
	if spec.Files != "" {
		t, err := r.tree(spec.Files)
		if err != nil {
			return nil, err
		}
		if t.manifest.Digest() != spec.Files {
			return nil, errors.New("the task's manifest does not match its digest")
		}
		root.Files, root.Manifest = filepath.Join(t.dir, treeDir), t.manifest
	}
	if spec.Image == nil {
		return root, nil
	}
	if spec.Arch != runtime.GOARCH {
		return nil, fatalError{fmt.Errorf("the tasks' images are for %s, and this machine is %s; use a coordinator of the workers' architecture", spec.Arch, runtime.GOARCH)}
	}
	if err := checkUsers(spec.SeveralUsers); err != nil {
		return nil, fatalError{err}
	}
	if root.Image, err = r.images.Receive(r.lease.ctx, spec.Image, r.lease.readObject); err != nil {
		return nil, err
	}
	return root, nil
}

// checkUsers returns an error unless images have the users here that the coordinator wants. With fewer, a task that has passed its
// check would fail. With more, the coordinator could not grade the files that the agent leaves.
func checkUsers(several *bool) error {
	switch {
	case several == nil || *several == hostid.Current().Several():
		return nil
	case *several:
		return fence.OneIDError("the run's images have several users")
	}
	return errors.New("images have several users here, and only root on the coordinator, which grades; " +
		"run `cavesson doctor` there for the remedy, or grade on workers with --grader-invite")
}

// module returns a harness's module, which it downloads and compiles unless it is cached.
func (r jobRun) module(spec *harnessSpec) (*host.Module, error) {
	if err := host.CheckEngine(spec.Engine); err != nil {
		return nil, fatalError{err}
	}
	h, err := r.modules.get(r.inUse, fmt.Sprint(*spec), func() (*build.Harness, error) {
		wasm, err := r.readModule(spec.Module)
		if err != nil {
			return nil, err
		}
		b := r.Builder
		b.Engine = spec.Engine
		return b.LoadModule(r.lease.ctx, host.Config{Name: spec.Name, Limits: spec.Limits, Interpreter: r.readModule}, wasm)
	})
	if err != nil {
		return nil, err
	}
	return h.Module, nil
}

// readModule downloads a harness's module, or an interpreter.
func (r jobRun) readModule(name string) (wasm []byte, err error) {
	err = r.lease.readObject(name, func(object io.Reader) (err error) {
		wasm, err = io.ReadAll(io.LimitReader(object, host.MaxModuleBytes+1))
		return err
	})
	if err == nil && digest.Bytes(wasm) != name {
		return nil, errors.New("the module does not match its digest")
	}
	return wasm, err
}

// An lru caches values that are costly to create. It keeps all that are in use, and the maxIdle most recently used of the rest.
type lru[T any] struct {
	maxIdle int
	discard func(T)

	mu      sync.Mutex
	entries map[string]*lruEntry[T]
	idle    []string // the names of the entries that are not in use, least recently used first
}

type lruEntry[T any] struct {
	users   int
	mu      sync.Mutex // held while the value is created
	value   T
	created bool
}

func newLRU[T any](maxIdle int, discard func(T)) *lru[T] {
	return &lru[T]{maxIdle: maxIdle, discard: discard, entries: map[string]*lruEntry[T]{}}
}

// get returns the named value, which counts as in use until ctx ends. If it is missing, one caller at a time tries to create it.
func (c *lru[T]) get(ctx context.Context, name string, create func() (T, error)) (_ T, err error) {
	c.mu.Lock()
	e := c.entries[name]
	if e == nil {
		e = new(lruEntry[T])
		c.entries[name] = e
	} else if e.users == 0 {
		c.idle = slices.DeleteFunc(c.idle, func(other string) bool { return other == name })
	}
	e.users++
	c.mu.Unlock()
	// Arrange the release only on return, so that the value is not discarded while it is being created.
	defer func() { context.AfterFunc(ctx, func() { c.release(name, e) }) }()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.created {
		e.value, err = create()
		e.created = err == nil
	}
	return e.value, err
}

func (c *lru[T]) release(name string, e *lruEntry[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	if e.users == 0 {
		c.idle = append(c.idle, name)
	}
	if len(c.idle) > c.maxIdle {
		if oldest := c.entries[c.idle[0]]; oldest.created {
			c.discard(oldest.value)
		}
		delete(c.entries, c.idle[0])
		c.idle = c.idle[1:]
	}
}
