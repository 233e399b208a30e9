package rootfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A Set is all the sites of a task.
type Set struct {
	Agent *RootFS
	// Tests has a site for each step. It is Agent, unless the tests have an environment of their own.
	Tests []*RootFS
	// Ignored lists what the host's system folders stand in for.
	Ignored []string
}

// Images returns the digests of the set's images.
func (s *Set) Images() (digests []string) {
	for _, site := range append([]*RootFS{s.Agent}, s.Tests...) {
		if site.Image != nil && !slices.Contains(digests, site.Image.Digest) {
			digests = append(digests, site.Image.Digest)
		}
	}
	return digests
}

func (s *Set) ignore(lacking bool, what string) {
	if lacking && !slices.Contains(s.Ignored, what) {
		s.Ignored = append(s.Ignored, what)
	}
}

// A Finder gets the images that tasks ask for.
type Finder struct {
	Store *image.Store
	// OnHost puts the host's system folders in the place of every image.
	OnHost bool
}

// Find may pull and build. Its error wraps [image.ErrUnavailable] if this machine cannot have an image.
func (f Finder) Find(ctx context.Context, t *task.Task) (set *Set, err error) {
	set = &Set{Agent: &RootFS{Workdir: t.Workdir, Files: t.Files, Manifest: t.Manifest}}
	if t.Image != nil {
		if set.Agent, err = f.find(ctx, t.Image, set); err != nil {
			return nil, err
		}
	}
	for _, step := range t.Steps {
		tests := set.Agent
		if own := step.Verifier.Separate; own != nil && own.Image == nil {
			tests = &RootFS{Workdir: set.Agent.Workdir, Files: set.Agent.Files, Manifest: set.Agent.Manifest}
		} else if own != nil {
			if tests, err = f.find(ctx, own.Image, set); err != nil {
				return nil, fmt.Errorf("the tests' image: %w", err)
			}
		}
		set.Tests = append(set.Tests, tests)
		if set.Agent.Image == nil {
			set.ignore(step.Verifier.Separate != nil, "/logs/artifacts, and any artifact outside the working folder")
			set.ignore(t.Image != nil && step.AgentUser+step.Verifier.User != "", "the task's users")
		}
		if err := cmp.Or(set.Agent.checkUsable(step.AgentUser), tests.checkUsable(step.Verifier.User)); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (s *RootFS) checkUsable(user string) (err error) {
	if s.Image == nil {
		return fence.CheckTarget(s.Workdir)
	} else if _, err = s.Stat(s.Shell()); err != nil {
		return fmt.Errorf("%w: it has no /bin/sh, which tests need; add a shell to it", image.ErrUnavailable)
	}
	_, err = s.Image.Account(user)
	return err
}

func (f Finder) find(ctx context.Context, wanted *task.Image, set *Set) (*RootFS, error) {
	if wanted.ForTests { // its scripts are mended first
		dir, err := os.MkdirTemp("", "cavesson-tests-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = files.RemoveAll(dir) }()
		mended := *wanted
		mended.Files, mended.ForTests = filepath.Join(dir, "tests"), false
		if err = wanted.StageFiles(mended.Files); err == nil {
			mended.Manifest, err = workspace.Scan(mended.Files)
		}
		if err != nil {
			return nil, err
		}
		return f.find(ctx, &mended, set)
	}
	if !f.OnHost {
		img, err := f.Store.Get(ctx, wanted)
		if err != nil {
			return nil, err
		}
		return &RootFS{Workdir: img.Workdir, Env: img.Env, Image: img}, nil
	}
	img, ignored, err := f.Store.Bare(ctx, wanted)
	if err != nil {
		return nil, err
	}
	set.Ignored = append(set.Ignored, ignored...)
	s := &RootFS{Workdir: img.Workdir, Env: img.Env}
	for _, layer := range img.Layers { // there is one, or none
		if err := s.workspaceFromLayer(layer, set); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// workspaceFromLayer makes a workspace of what a layer has in the working folder, the one place on the host that can hold files.
func (s *RootFS) workspaceFromLayer(layer string, set *Set) error {
	files := filepath.Join(layer, s.Workdir)
	err := filepath.WalkDir(layer, func(path string, d fs.DirEntry, err error) error {
		if path == files && err == nil && d.IsDir() { // reached through no link
			s.Files = files
			return fs.SkipDir
		} else if err == nil && !d.IsDir() && len(set.Ignored) < 100 {
			set.Ignored = append(set.Ignored, "the file "+path[len(layer):])
		}
		return err
	})
	if err == nil && s.Files != "" {
		s.Manifest, err = workspace.Scan(s.Files)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
