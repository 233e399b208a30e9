package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A layer is a new folder that is being filled on top of an image. That folder is Layers[0].
type layer struct {
	*Image
	ctx   context.Context
	work  string // a temporary folder for a copy of the task's files
	bytes int64
	modes map[string]fs.FileMode // the final mode of each folder; folders stay writable until the layer is complete
}

// extend returns base with one more layer, which fill creates unless it is cached. base and key must determine the layer's content.
func (s *Store) extend(ctx context.Context, base *Image, name, key string, fill func(*layer) error) (*Image, error) {
	key = digest.Of(base.Digest, key)
	e, err := s.byContent(ctx, key, func(dir string) (*entry, error) {
		img := *base
		img.Layers = append([]string{filepath.Join(dir, rootfs)}, base.Layers...)
		l := &layer{Image: &img, ctx: ctx, work: filepath.Join(dir, "work"), modes: map[string]fs.FileMode{img.Layers[0]: 0o755}}
		err := fill(l)
		if err = errors.Join(err, files.RemoveAll(l.work)); err != nil {
			return nil, err
		}
		for folder, mode := range l.modes {
			if err := os.Chmod(folder, mode); err != nil {
				return nil, err
			}
		}
		return &entry{About: cache.About{Name: name, Bytes: l.bytes}, Digest: key,
			Env: l.Env, Workdir: l.Workdir, User: l.User, Entrypoint: l.Entrypoint}, nil
	})
	if err != nil {
		return nil, err
	}
	return e.imageOver(base.Layers), nil
}

// copyTaskFiles copies all of a task's files into the folder dest.
func (l *layer) copyTaskFiles(want *task.Image, dest string) error {
	if err := want.StageFiles(l.work); err != nil {
		return err
	}
	return l.copyFolder(l.work, dest, 0o755, nil)
}

// mkdirAll creates a folder in the layer, following the image's links. A folder that exists in a lower layer is created with the
// same mode, because an overlay shows the mode of the topmost one.
func (l *layer) mkdirAll(name string, mode fs.FileMode) (location, error) {
	p, err := find(l.Layers, name)
	switch {
	case err != nil:
		return p, err
	case p.info != nil && !p.isDir():
		return p, fmt.Errorf("%s is a file in the image, and cannot become a folder", name)
	case p.isDir() && p.layers[0] == l.Layers[0]:
		return p, nil
	case p.isDir():
		mode = p.info.Mode()
	}
	if _, err := l.mkdirAll(path.Dir(p.path), 0o755); err != nil {
		return p, err
	}
	host := filepath.Join(l.Layers[0], p.path)
	l.modes[host] = keptMode(mode | fs.ModeDir)
	if err := os.Mkdir(host, 0o700); err != nil {
		return p, err
	}
	return find(l.Layers, p.path)
}

// copyFolder merges the content of the host folder from into dest. If chmod is not nil, it replaces every mode.
func (l *layer) copyFolder(from, dest string, mode fs.FileMode, chmod *fs.FileMode) error {
	dir, err := l.mkdirAll(dest, mode)
	if err != nil {
		return err
	}
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, child := range children {
		info, err := child.Info()
		if err != nil {
			return err
		}
		from := filepath.Join(from, child.Name())
		if info.IsDir() {
			err = l.copyFolder(from, path.Join(dir.path, child.Name()), modeOf(info, chmod), chmod)
		} else {
			err = l.copyFile(from, info, dir, child.Name(), chmod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func modeOf(info fs.FileInfo, chmod *fs.FileMode) fs.FileMode {
	if chmod != nil {
		return *chmod
	}
	return info.Mode()
}

// copyFile copies a file or a link into dir, which must come from mkdirAll. A link at the destination is replaced, not followed.
func (l *layer) copyFile(from string, info fs.FileInfo, dir location, name string, chmod *fs.FileMode) error {
	to, err := dir.child(name)
	if err = errors.Join(err, l.ctx.Err()); err != nil {
		return err
	}
	if to.isDir() {
		return fmt.Errorf("%s is a folder in the image, and cannot become a file", to.path)
	}
	l.bytes += info.Size()
	if l.bytes > limits.bytes {
		return errTooLarge
	}
	host := filepath.Join(l.Layers[0], to.path)
	if err := os.Remove(host); err != nil && !os.IsNotExist(err) {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, host)
	}
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := writeFrom(host, f); err != nil {
		return err
	}
	if err := os.Chmod(host, keptMode(modeOf(info, chmod))); err != nil {
		return err
	}
	return os.Chtimes(host, info.ModTime(), info.ModTime())
}

// systemFolders are assumed to exist when there is no base image, so that `COPY tool /usr/local/bin` still copies into a folder.
var systemFolders = strings.Fields("/bin /etc /home /lib /media /mnt /opt /root /sbin /srv /tmp /usr /usr/bin /usr/lib /usr/local " +
	"/usr/local/bin /usr/local/lib /usr/local/sbin /usr/local/share /usr/local/src /usr/sbin /usr/share /usr/src /var /var/lib /var/log /var/tmp")

// copy carries out a COPY from the staged build context. A source that is a link is followed, but never out of the context.
func (l *layer) copy(patterns []string, dest string, chmod *fs.FileMode) error {
	var names []string
	for _, pattern := range patterns {
		matches, err := glob(l.work, pattern)
		if err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
		names = append(names, matches...)
	}
	into := strings.HasSuffix(dest, "/") || path.Base(dest) == "."
	if !path.IsAbs(dest) {
		dest = path.Join("/", l.Workdir, dest)
	}
	to, err := find(l.Layers, dest)
	if err != nil {
		return err
	}
	into = into || to.isDir() || len(l.Layers) == 1 && slices.Contains(systemFolders, to.path)
	for _, name := range names {
		from, err := findExisting([]string{l.work}, name)
		switch {
		case err != nil:
			return fmt.Errorf("%q is not among the task's files; add it, or take it out of .dockerignore", name)
		case from.isDir():
			err = l.copyFolder(from.hostPath(), to.path, 0o755, chmod)
		case into:
			err = l.copyTo(from, path.Join(to.path, path.Base(name)), chmod)
		case len(names) > 1:
			err = errors.New("several files need a folder to go to; end the destination with /")
		default:
			err = l.copyTo(from, to.path, chmod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) copyTo(from location, dest string, chmod *fs.FileMode) error {
	dir, err := l.mkdirAll(path.Dir(dest), 0o755)
	if err != nil {
		return err
	}
	return l.copyFile(from.hostPath(), from.info, dir, path.Base(dest), chmod)
}

// glob expands a COPY source. A name without wildcards is returned even if it is missing. As in BuildKit, a pattern may match nothing.
func glob(context, pattern string) ([]string, error) {
	names := []string{"/"}
	for part := range strings.SplitSeq(path.Join("/", pattern), "/") {
		var next []string
		for _, name := range names {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, path.Join(name, part))
				continue
			}
			dir, err := findExisting([]string{context}, name)
			if err != nil || !dir.isDir() {
				continue
			}
			children, err := os.ReadDir(dir.hostPath())
			if err != nil {
				return nil, err
			}
			for _, child := range children {
				if ok, err := path.Match(part, child.Name()); err != nil {
					return nil, err
				} else if ok {
					next = append(next, path.Join(name, child.Name()))
				}
			}
		}
		names = next
	}
	if strings.ContainsAny(pattern, "*?[") {
		names = slices.DeleteFunc(names, func(name string) bool { _, err := findExisting([]string{context}, name); return err != nil })
	}
	return names, nil
}
