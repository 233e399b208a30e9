package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/fileattr"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A builder writes the entries of a listing into one place, which nothing else is using. It works from open folders and follows no link.
type builder struct {
	ctx   context.Context
	store store
	top   *os.File
	fence *sandbox.Fence // nil unless the place is one of its folders in memory

	backwards bool           // a folder here lists its newest entry first
	inodes    map[int]string // the path of each [entry.Inode] that has been made
	touched   []string       // the paths that have been written or deleted
}

// build makes the place what top describes. onTmpfs says that the order of a folder's entries is that of their making.
func (b *builder) build(top *entry, onTmpfs bool) (err error) {
	b.inodes = map[int]string{}
	if onTmpfs && len(top.Entries) > 0 {
		if b.backwards, err = listsNewestFirst(b.top); err != nil {
			return err
		}
	}
	return b.put(b.top, top, ".")
}

// listsNewestFirst finds out in which order a tmpfs lists a folder, which differs between kernels.
func listsNewestFirst(top *os.File) (_ bool, err error) {
	dir := fileattr.At(top, rand.Text())
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.MkdirAll(dir+"/old", 0o700), os.Mkdir(dir+"/new", 0o700)); err != nil {
		return false, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	defer f.Close()
	names, err := f.Readdirnames(1)
	return slices.Contains(names, "new"), err
}

// put makes e in the open folder dir, in place of what is there. at is e's path.
func (b *builder) put(dir *os.File, e *entry, at string) error {
	if err := context.Cause(b.ctx); err != nil {
		return err
	}
	if at != "." {
		b.touched = append(b.touched, at)
	}
	here := fileattr.At(dir, string(e.Name))
	first, linked := b.inodes[e.Inode]
	var err error
	switch {
	case e.Kept:
		err = reopen(here)
	case linked:
		err = replace(here, func() error { return unix.Linkat(int(b.top.Fd()), first, int(dir.Fd()), string(e.Name), 0) })
	default:
		err = replace(here, func() error { return b.create(here, e) })
	}
	if err != nil {
		return fmt.Errorf("%.200q: %w", at, err)
	}
	if linked || e.Kind == whiteout {
		return nil
	}
	if e.Inode != 0 {
		b.inodes[e.Inode] = at
	}
	if e.Kind == folder {
		if err := b.fill(dir, e, at); err != nil {
			return err
		}
	}
	if err := finish(here, e); err != nil {
		return fmt.Errorf("%.200q: %w", at, err)
	}
	return nil
}

// replace calls create, which makes a file at path. If something is in the way, it removes that and calls create again.
func replace(path string, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := files.RemoveAll(path); err != nil {
		return err
	}
	return create()
}

// reopen makes a folder that is kept like a new one: open to its owner, and with no attribute, such as an ACL that files would inherit.
func reopen(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return errors.New("it is not a folder, so the checkpoint was taken from other files")
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return err
	}
	names, err := listXattrs(path)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, isLabel) {
		if err := unix.Lremovexattr(path, name); err != nil {
			return os.NewSyscallError("removexattr", err)
		}
	}
	return nil
}

func (b *builder) create(path string, e *entry) error {
	switch e.Kind {
	case folder:
		return unix.Mkdir(path, 0o700)
	case symlink:
		return unix.Symlink(string(e.Target), path)
	case fifo:
		return unix.Mknod(path, unix.S_IFIFO|0o600, 0)
	case socket:
		return unix.Mknod(path, unix.S_IFSOCK|0o600, 0)
	case whiteout:
		return unix.Mknod(path, unix.S_IFCHR, 0)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(b.writeContent(f, e), f.Close())
}

func (b *builder) writeContent(f *os.File, e *entry) error {
	if e.dataBytes() < e.Size {
		if err := f.Truncate(e.Size); err != nil {
			return err
		}
	}
	if e.Content == "" {
		return nil
	}
	content, _, err := b.store.open(e.Content)
	if err != nil {
		return err
	}
	defer content.Close()
	for _, x := range e.Extents {
		if err := b.writeExtent(f, content, x); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) writeExtent(f, content *os.File, x workspace.Extent) error {
	const large = 64 << 10 // For less, it is not worth a message to the fence to have the memory counted as its own.
	if _, err := f.Seek(x.Offset, io.SeekStart); err != nil {
		return err
	}
	if b.fence != nil && x.Size >= large {
		return b.fence.Transfer(b.ctx, f, content, x.Size)
	}
	_, err := io.CopyN(f, content, x.Size)
	return err
}

// fill gives the folder e, which is in dir, its content.
func (b *builder) fill(dir *os.File, e *entry, at string) error {
	opened, err := openFolder(dir, string(e.Name))
	if err != nil {
		return err
	}
	defer opened.Close()
	if e.Opaque {
		if err := unix.Setxattr(fileattr.At(opened, "."), opaqueName, []byte("y"), 0); err != nil {
			return os.NewSyscallError("setxattr", err)
		}
	}
	for _, name := range e.Deleted {
		b.touched = append(b.touched, path.Join(at, string(name)))
		if err := files.RemoveAll(fileattr.At(opened, string(name))); err != nil {
			return err
		}
	}
	entries := slices.Clone(e.Entries)
	if b.backwards {
		slices.Reverse(entries)
	}
	for _, below := range entries {
		if err := b.put(opened, below, path.Join(at, string(below.Name))); err != nil {
			return err
		}
	}
	return nil
}

var fileTypes = map[kind]fs.FileMode{folder: fs.ModeDir, symlink: fs.ModeSymlink, fifo: fs.ModeNamedPipe, socket: fs.ModeSocket}

// finish gives the file at path the owner, the attributes, the mode and the times of e.
func finish(path string, e *entry) error {
	mode := fileTypes[e.Kind] | fs.FileMode(e.Mode).Perm()
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if e.Mode&bit != 0 {
			mode |= flag
		}
	}
	if err := e.Apply(path, mode); err != nil {
		return err
	}
	times := []unix.Timespec{{Sec: e.Accessed[0], Nsec: e.Accessed[1]}, {Sec: e.Modified[0], Nsec: e.Modified[1]}}
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW))
}
