package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// CopyTree copies the files, links and folders in from into to, which it creates, except for those at the top that are named. Unlike
// [os.CopyFS], it takes names that are not UTF-8, and paths of any length.
func CopyTree(from, to string, except ...string) error {
	return treeCopier{}.copyTree(from, to, except)
}

// LinkTree is like [CopyTree], but makes hard links where it can. Nothing may change the files in place afterwards.
func LinkTree(from, to string, except ...string) error {
	return treeCopier{link: true}.copyTree(from, to, except)
}

type treeCopier struct{ link bool }

func (c treeCopier) copyTree(from, to string, except []string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	return c.copyDir(os.OpenRoot, os.OpenRoot, from, to, except)
}

// copyDir copies one folder. It opens each folder from its parent, so that no path grows long.
func (c treeCopier) copyDir(openFrom, openTo func(string) (*os.Root, error), fromName, toName string, except []string) error {
	from, err := openFrom(fromName)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := openTo(toName)
	if err != nil {
		return err
	}
	defer to.Close()
	entries, err := fs.ReadDir(from.FS(), ".")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if slices.Contains(except, e.Name()) {
			continue
		}
		if err := c.copyEntry(from, to, e); err != nil {
			return err
		}
	}
	return nil
}

func (c treeCopier) copyEntry(from, to *os.Root, e fs.DirEntry) error {
	name := e.Name()
	switch {
	case e.IsDir():
		if err := to.Mkdir(name, 0o755); err != nil {
			return err
		}
		return c.copyDir(from.OpenRoot, to.OpenRoot, name, name, nil)
	case e.Type() == fs.ModeSymlink:
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		return to.Symlink(target, name)
	case c.link && os.Link(filepath.Join(from.Name(), name), filepath.Join(to.Name(), name)) == nil:
		return nil
	}
	in, err := from.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
