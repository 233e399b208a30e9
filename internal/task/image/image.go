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
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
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

// A location is a path, with all links resolved, in the file system that results from overlaying an image's layers.
type location struct {
	path string
	// layers are the layers that contribute to the path: the topmost that has it and, for a folder, the lower ones that merge into it.
	layers []string
	info   fs.FileInfo // nil if nothing is there
}

func (p location) isDir() bool      { return p.info != nil && p.info.IsDir() }
func (p location) hostPath() string { return filepath.Join(p.layers[0], p.path) }

// child returns the entry name in the folder p. If that is a link, it is not followed.
func (p location) child(name string) (location, error) {
	c := location{path: path.Join(p.path, name)}
	if p.info != nil && !p.isDir() {
		return c, syscall.ENOTDIR
	}
	for _, layer := range p.layers {
		info, err := os.Lstat(filepath.Join(layer, c.path))
		if os.IsNotExist(err) {
			continue
		}
		if err != nil {
			return c, err
		}
		if c.info == nil || info.IsDir() {
			c.layers = append(c.layers, layer)
		}
		if c.info == nil {
			c.info = info
		}
		if !info.IsDir() {
			break
		}
	}
	return c, nil
}

// find resolves name in the merged view of layers. If nothing is there, it still returns where the entry would be, with a nil info.
func find(layers []string, name string) (location, error) {
	top := location{path: "/", layers: layers}
	if len(layers) > 0 {
		top.info, _ = os.Lstat(layers[0])
	}
	found, _, err := workspace.Resolve(top, name, func(dir location, name string) (location, string, error) {
		c, err := dir.child(name)
		if err != nil || c.info == nil || c.info.Mode()&fs.ModeSymlink == 0 {
			return c, "", err
		}
		link, err := os.Readlink(c.hostPath())
		return c, link, err
	})
	if err != nil {
		return found, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return found, nil
}

// findExisting is like find, but fails if nothing is at the path.
func findExisting(layers []string, name string) (location, error) {
	found, err := find(layers, name)
	if err == nil && found.info == nil {
		err = &fs.PathError{Op: "stat", Path: name, Err: syscall.ENOENT}
	}
	return found, err
}

// Stat describes a path as a command in the image would see it. Links are followed, and never out of the image.
func (i *Image) Stat(path string) (fs.FileInfo, error) {
	found, err := findExisting(i.Layers, path)
	if err != nil {
		return nil, err
	}
	return found.info, nil
}

// An Account is a user of an image.
type Account struct {
	Name     string
	UID, GID int
	Home     string
}

// Account looks up USER or USER:GROUP, each a name or a number. "" means the image's own user. As in Docker, a number does
// not have to be in /etc/passwd. Such a user has the number as its name, group 0, and the home "/".
func (i *Image) Account(user string) (Account, error) {
	user, group, _ := strings.Cut(cmp.Or(user, i.User), ":")
	user = cmp.Or(user, "0")
	row, uid, err := i.lookupID("/etc/passwd", user, 6)
	if err != nil {
		return Account{}, err
	}
	a := Account{Name: user, UID: uid, Home: "/"}
	if row != nil {
		a.Name, a.Home = row[0], path.Join("/", row[5])
		a.GID, _ = parseID(row[3])
	} else if uid == 0 {
		a.Name, a.Home = "root", "/root"
	}
	if group != "" {
		_, a.GID, err = i.lookupID("/etc/group", group, 3)
	}
	return a, err
}

// lookupID finds a name or a number in a passwd or group file, and returns the columns of its line and its ID. A number and
// "root" are accepted without a line, and row is then nil. Lines with fewer than fields columns are ignored.
func (i *Image) lookupID(file, name string, fields int) (row []string, id int, err error) {
	var data []byte
	found, err := findExisting(i.Layers, file)
	if err == nil {
		data, err = text.ReadFile(found.hostPath(), 16<<20)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("cannot read the image's %s: %w", file, err)
	}
	want, numeric := parseID(name)
	for line := range strings.Lines(string(data)) {
		if row = strings.Split(strings.TrimSpace(line), ":"); len(row) < fields {
			continue
		}
		if id, ok := parseID(row[2]); ok && (numeric && id == want || !numeric && row[0] == name) {
			return row, id, nil
		}
	}
	if !numeric && name != "root" {
		return nil, 0, fmt.Errorf("the image's %s has no %q; use a name that it has, or a number", file, name)
	}
	return nil, want, nil
}

func parseID(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}
