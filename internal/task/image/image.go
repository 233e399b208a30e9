// Package image turns the container image that a task asks for into folders for a fence's overlay. Images are not
// trusted: nothing in one can reach outside its folder. Each is fetched once, and kept by its digest.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// ErrUnavailable matches the errors that mean that this machine cannot get or run an image.
var ErrUnavailable = errors.New("the image is not available here")

const (
	defaultPath       = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	unavailableAdvice = "pass --image NAME=SOURCE to take the image from elsewhere, or --host-environment to run on this machine's system folders"
)

type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }

func unavailable(format string, args ...any) error {
	return unavailableError{fmt.Errorf("%w; %s", fmt.Errorf(format, args...), unavailableAdvice)}
}

// An Image is ready to be mounted. Its folders stay until its Store is closed, and must not be written.
type Image struct {
	// Digest identifies all of the content and the configuration.
	Digest string
	// Layers are host folders, the topmost first. They hold no whiteouts.
	Layers []string
	Env    []string
	// Workdir is absolute, and exists. User is as the image spells it, and empty for root.
	Workdir, User string
	// Entrypoint is what Docker would start the container's command with.
	Entrypoint []string

	hasOnBuild bool // it has ONBUILD instructions, which only a builder can follow
}

// Get returns a task's image, which it fetches or builds unless it is cached.
func (s *Store) Get(ctx context.Context, want *task.Image) (img *Image, err error) {
	if want.Dockerfile != "" {
		img, err = s.fromDockerfile(ctx, want)
	} else {
		img, err = s.flattened(ctx, want.Ref, want.Base)
	}
	if err == nil {
		img, err = s.addWorkdir(ctx, img, want)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return img, err
}

// addWorkdir settles the working folder, and puts there the files of a task that has no Dockerfile.
func (s *Store) addWorkdir(ctx context.Context, img *Image, want *task.Image) (*Image, error) {
	img.Workdir = path.Join("/", cmp.Or(want.Workdir, img.Workdir))
	img.Digest = digest.Of(img.Digest, img.Workdir)
	files := want.Dockerfile == "" && len(want.Manifest) > 0
	if info, err := img.Stat(img.Workdir); err == nil && info.IsDir() && !files {
		return img, nil
	}
	if !files {
		want = &task.Image{}
	}
	return s.extend(ctx, img, "files in "+img.Workdir, digest.Of("files", want.Manifest.Digest()), func(l *layer) error {
		return l.copyTaskFiles(want, img.Workdir)
	})
}
