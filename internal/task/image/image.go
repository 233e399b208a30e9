// Package image turns the container image that a task asks for into folders for a fence's overlay. Start reading at [Store.Get].
// An image comes from a registry, a local file or a Dockerfile. Simple Dockerfiles are interpreted here (interpret.go), and the
// others go to buildah, podman or docker (build.go). Each image is fetched once and cached by its digest. Images are not
// trusted: nothing in one can reach outside its folder.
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

// ErrUnavailable matches every error that means that this machine cannot get or run an image.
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

// An Image is ready to be mounted. Its folders are read-only, and exist until its Store is closed.
type Image struct {
	// Digest identifies all of the content and the configuration.
	Digest string
	// Layers are host folders, the topmost first. They hold no whiteouts.
	Layers []string
	Env    []string
	// Workdir is an absolute path that exists in the image. User is spelled as in the image's configuration, and is empty for root.
	Workdir, User string
	// Entrypoint is the prefix that Docker would put before the container's command.
	Entrypoint []string

	hasOnBuild bool // the image has ONBUILD instructions, which only an external builder can run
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

// addWorkdir sets the image's working folder and makes sure that it exists. If the task has no Dockerfile, its files go there.
func (s *Store) addWorkdir(ctx context.Context, img *Image, want *task.Image) (*Image, error) {
	img.Workdir = path.Join("/", cmp.Or(want.Workdir, img.Workdir))
	img.Digest = digest.Of(img.Digest, img.Workdir)
	if want.Dockerfile != "" || len(want.Manifest) == 0 {
		if info, err := img.Stat(img.Workdir); err == nil && info.IsDir() {
			return img, nil
		}
		want = &task.Image{} // there are no files to copy, so the new layer holds only the folder
	}
	return s.extend(ctx, img, "files in "+img.Workdir, digest.Of("files", want.Manifest.Digest()), func(l *layer) error {
		return l.copyTaskFiles(want, img.Workdir)
	})
}
