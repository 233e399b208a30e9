// Package rootfs provides the file system that an episode or its tests work in. That is either a container image or a workspace
// mounted on the host's system folders, and this package gives both the same interface.
package rootfs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/compose"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A RootFS is the file system that a fence starts with. The agent's RootFS never contains any part of the oracle.
type RootFS struct {
	Workdir string
	// Env is the image's variables. The task's own variables override them.
	Env []string
	// Image is nil for the host's system folders. The workspace then starts as a copy of Files, which Manifest lists.
	Image    *image.Image
	Files    string
	Manifest workspace.Manifest
	// Service is what a compose file says of the image's container, or nil. Image and Env already have its settings. Sidecars are the
	// file systems of that file's other services. StartTimeout is how long the containers may take to become ready.
	Service      *compose.Service
	Sidecars     []*RootFS
	StartTimeout time.Duration
}

// Digest identifies the initial content of the file system.
func (s *RootFS) Digest() string {
	if s.Image != nil {
		return s.Image.Digest
	}
	return s.Manifest.Digest()
}

// Stat describes a program or a library as a command in the fence would find it.
func (s *RootFS) Stat(path string) (fs.FileInfo, error) {
	if s.Image != nil {
		return s.Image.Stat(path)
	}
	return os.Stat(path)
}

// Shell returns the path of bash, or of sh if there is no bash.
func (s *RootFS) Shell() string {
	if _, err := s.Stat("/bin/bash"); err != nil {
		return "/bin/sh"
	}
	return "/bin/bash"
}

// EnvWith returns the image's variables followed by more.
func (s *RootFS) EnvWith(more []string) []string { return slices.Concat(s.Env, more) }

// A Copy is one fence's private, writable copy of a RootFS.
type Copy struct {
	// Spec has the mounts, or the image root, that make the copy visible inside a fence.
	Spec fence.Spec
	// Restored lists the paths below [Copy.Dir] that a checkpoint has written or deleted since NewCopy. RestoredFrom is that
	// checkpoint's folder.
	Restored     []string
	RestoredFrom string

	rootFS *RootFS
	dir    string
}

// NewCopy makes a copy in dir, an empty folder, and applies changes to it. Its files have the owners that a fence needs. user
// matters only for an image; "" means the image's own.
func (s *RootFS) NewCopy(ctx context.Context, dir, user string, changes workspace.Changes) (*Copy, error) {
	c := &Copy{Spec: fence.Spec{Dir: s.Workdir, Names: s.names()}, rootFS: s, dir: dir}
	if s.Image == nil {
		c.Spec.Mounts = []fence.Mount{{Source: dir, Target: s.Workdir, Writable: true}}
		if err := workspace.CopyContext(ctx, s.Files, dir, s.Manifest); err != nil {
			return nil, err
		}
		if err := fence.Give(dir); err != nil {
			return nil, err
		}
		return c, changes.Apply(ctx, dir)
	}
	a, err := s.Image.Account(user)
	if err != nil {
		return nil, err
	}
	layers, err := s.Image.MountLayers(ctx)
	if err != nil {
		return nil, err
	}
	c.Spec.Root = &fence.Root{Layers: layers, Changes: dir, UID: a.UID, GID: a.GID, Groups: a.Groups, User: a.Name, Home: a.Home}
	if err := os.Mkdir(c.upper(), 0o755); err != nil {
		return nil, err
	}
	if err := fence.Share(dir); err != nil {
		return nil, err
	}
	if err := changes.WithDefaultOwner(a.UID, a.GID).ApplyLayer(ctx, c.upper()); err != nil {
		return nil, err
	}
	if table, changed := c.changedGroupFile(); changed && !strings.Contains(cmp.Or(user, s.Image.User), ":") {
		c.Spec.Root.Groups = image.GroupsIn(table, a.Name)
	}
	return c, nil
}

func (c *Copy) upper() string { return filepath.Join(c.dir, fence.Upper) }

// Dir returns the host's folder that receives what commands write: the workspace, or an image's upper layer.
func (c *Copy) Dir() string {
	if c.rootFS.Image != nil {
		return c.upper()
	}
	return c.dir
}

// Home returns the path of the user's home folder inside the fence.
func (c *Copy) Home() string {
	if c.Spec.Root == nil {
		return fence.Home
	}
	return cmp.Or(c.Spec.Root.Home, "/")
}

// Verify checks that an unchanged copy holds exactly the task's files. It returns the secrets that do not appear in those files,
// which are the ones to keep out of the change set.
func (c *Copy) Verify(ctx context.Context, secrets secret.Set) (secret.Set, error) {
	if c.rootFS.Image != nil {
		return secrets, nil
	}
	if err := workspace.Verify(ctx, c.dir, c.rootFS.Manifest); err != nil {
		return nil, err
	}
	return workspace.SecretsNotInTask(ctx, c.dir, c.rootFS.Manifest, secrets)
}

// Capture stores in out how the copy differs from its RootFS. Its fence must have ended.
func (c *Copy) Capture(ctx context.Context, o workspace.Options, out string) (err error) {
	if c.rootFS.Image != nil {
		_, err = workspace.CaptureLayer(ctx, c.upper(), o, out)
	} else {
		_, err = workspace.Capture(ctx, c.dir, c.rootFS.Manifest, o, out)
	}
	return err
}

// LoadsSelf reports whether this cavesson binary, if dynamically linked, can start in the file system. It asks the file system's
// own loader, inside a fence, to find the libraries.
func (s *RootFS) LoadsSelf(ctx context.Context, backend string) (loads bool, err error) {
	top, err := files.NewScratch()
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, top.Close()) }()
	dir, err := top.Make()
	if err != nil {
		return false, err
	}
	c, err := s.NewCopy(ctx, dir, "root", workspace.Changes{})
	if err != nil {
		return false, err
	}
	c.Spec.Self = true
	f, err := sandbox.Config{Backend: backend}.Start(ctx, c.Spec)
	if err != nil {
		return false, err
	}
	defer f.Close()
	ctx, cancel := f.WithTimeoutCause(ctx, time.Minute, errors.New("the image's loader did not answer"))
	defer cancel()
	listing := text.NewCappedBuffer(64 << 10)
	env := s.EnvWith([]string{"LD_TRACE_LOADED_OBJECTS=1"}) // the loader then lists the libraries and exits
	exit, err := f.Run(ctx, fence.Command{Args: []string{fence.Self}, Env: env, Stdout: listing, Stderr: listing})
	return exit == 0 && !strings.Contains(listing.String(), "not found"), err
}
