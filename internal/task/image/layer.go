package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A layer is a folder that is being filled, on top of an image. Its Image has that folder first.
type layer struct {
	*Image
	ctx   context.Context
	work  string
	bytes int64
	modes map[string]fs.FileMode // of its folders, which stay writable until it is done
}

// extend returns base with one more layer, whose content is settled by base and key.
func (s *Store) extend(ctx context.Context, base *Image, name, key string, fill func(*layer) error) (*Image, error) {
	key = digest.Of(base.Digest, key)
	e, err := s.made(ctx, key, func(dir string) (*entry, error) {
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
		return &entry{About: cache.About{Name: name, Bytes: l.bytes}, Digest: key, Env: l.Env, Workdir: l.Workdir, User: l.User, Entrypoint: l.Entrypoint}, nil
	})
	if err != nil {
		return nil, err
	}
	return e.over(base.Layers), nil
}

// place puts all of a task's files into a folder.
func (l *layer) place(want *task.Image, dest string) error {
	if err := stage(want, l.work); err != nil {
		return err
	}
	return l.copyFolder(l.work, dest, 0o755, nil)
}

// mkdirAll makes a folder where the image's links lead. In an overlay the topmost folder's mode shows, so those that
// exist below keep theirs.
func (l *layer) mkdirAll(name string, mode fs.FileMode) (place, error) {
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

// copyFolder merges what is in the host's folder from into dest. chmod, if set, replaces every mode.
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
		if from := filepath.Join(from, child.Name()); info.IsDir() {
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

// copyFile copies a file or a link into dir, which mkdirAll returned. It replaces a link that is there.
func (l *layer) copyFile(from string, info fs.FileInfo, dir place, name string, chmod *fs.FileMode) error {
	to, err := dir.child(name)
	if err = errors.Join(err, l.ctx.Err()); err != nil {
		return err
	} else if to.isDir() {
		return fmt.Errorf("%s is a folder in the image, and cannot become a file", to.path)
	}
	if l.bytes += info.Size(); l.bytes > limits.bytes {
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
	if err := save(host, f); err != nil {
		return err
	}
	if err := os.Chmod(host, keptMode(modeOf(info, chmod))); err != nil {
		return err
	}
	return os.Chtimes(host, info.ModTime(), info.ModTime())
}
