package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// systemFolders are taken to exist in a layer that has no base, so that `COPY tool /usr/local/bin` means what it would with one.
var systemFolders = strings.Fields("/bin /etc /home /lib /media /mnt /opt /root /sbin /srv /tmp /usr /usr/bin /usr/lib /usr/local " +
	"/usr/local/bin /usr/local/lib /usr/local/sbin /usr/local/share /usr/local/src /usr/sbin /usr/share /usr/src /var /var/lib /var/log /var/tmp")

// copy does a COPY from the staged context. A source that is a link is followed, within the context.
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
		from, err := existing([]string{l.work}, name)
		switch {
		case err != nil:
			return fmt.Errorf("%q is not among the task's files; add it, or take it out of .dockerignore", name)
		case from.isDir():
			err = l.copyFolder(from.host(), to.path, 0o755, chmod)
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

func (l *layer) copyTo(from place, dest string, chmod *fs.FileMode) error {
	dir, err := l.mkdirAll(path.Dir(dest), 0o755)
	if err != nil {
		return err
	}
	return l.copyFile(from.host(), from.info, dir, path.Base(dest), chmod)
}

// glob returns a name with no wildcard as it is. As in BuildKit, a pattern may match nothing.
func glob(context, pattern string) ([]string, error) {
	names := []string{"/"}
	for part := range strings.SplitSeq(path.Join("/", pattern), "/") {
		var next []string
		for _, name := range names {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, path.Join(name, part))
				continue
			}
			dir, err := existing([]string{context}, name)
			if err != nil || !dir.isDir() {
				continue
			}
			children, err := os.ReadDir(dir.host())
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
		names = slices.DeleteFunc(names, func(name string) bool { _, err := existing([]string{context}, name); return err != nil })
	}
	return names, nil
}
