package firstprocess

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// place makes sure that a folder or file exists at path to mount on, and
// returns its path without links.
func (b *builder) place(path string, folder bool) (string, error) {
	if path == "/" {
		return path, nil
	}
	parent, err := b.place(filepath.Dir(path), true)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return path, b.create(path, folder)
	case err != nil:
		return "", err
	case info.Mode()&fs.ModeSymlink != 0:
		return b.follow(path)
	}
	return path, CheckKind(path, info.IsDir(), folder)
}

// CheckKind says why what lies at path cannot be mounted on, or returns nil.
func CheckKind(path string, isFolder, needFolder bool) error {
	switch {
	case needFolder && !isFolder:
		return fmt.Errorf("%s is a file where a folder is needed; move it or choose another target", path)
	case !needFolder && isFolder:
		return fmt.Errorf("%s is a folder where a file is needed; move it or choose another target", path)
	}
	return nil
}

// WritableLink is the refusal to follow a link that untrusted code may have left.
func WritableLink(link string) error {
	return fmt.Errorf("%s is a link inside a writable folder; name the path that it leads to", link)
}

// follow resolves a link, unless untrusted code may have left it to send a
// mount elsewhere.
func (b *builder) follow(link string) (string, error) {
	if slices.ContainsFunc(b.writable, func(dir string) bool { return strings.HasPrefix(link, dir+"/") }) {
		return "", WritableLink(link)
	}
	return filepath.EvalSymlinks(link)
}

func (b *builder) create(path string, folder bool) error {
	err := makeEmpty(path, folder)
	if !errors.Is(err, unix.EROFS) {
		return err
	}
	if err := b.reframe(filepath.Dir(path)); err != nil {
		return fmt.Errorf("make room in the read-only %s: %w", filepath.Dir(path), err)
	}
	return makeEmpty(path, folder)
}

func makeEmpty(path string, folder bool) error {
	if folder {
		return unix.Mkdir(path, 0o755)
	}
	return unix.Mknod(path, unix.S_IFREG|0o644, 0)
}

// reframe replaces a read-only folder with a frame that shows the same
// entries, so that one more can be added.
func (b *builder) reframe(path string) error {
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	entries, err := old.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := b.frame(path); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := carry(int(old.Fd()), entry, filepath.Join(path, entry.Name())); err != nil {
			return during(entry.Name(), err)
		}
	}
	return nil
}

// carry shows an entry of the covered folder dir at path.
func carry(dir int, entry fs.DirEntry, path string) error {
	if entry.Type() == fs.ModeSymlink {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, entry.Name(), target)
		if err != nil {
			return err
		}
		return unix.Symlink(string(target[:n]), path)
	}
	if err := makeEmpty(path, entry.IsDir()); err != nil {
		return err
	}
	tree, err := cloneTree(dir, entry.Name())
	if err != nil {
		return err
	}
	return attach(tree, path)
}
