package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Give makes the fence's user the owner of a tree that we created. It does nothing unless we are root, since the fence
// otherwise runs as ourselves. It never follows a link. Nothing may be writing to the tree.
func Give(dir string) error {
	u, err := hostUser()
	if err != nil || !u.spare {
		return err
	}
	if err := walk(strings.TrimRight(dir, "/"), u.chown); err != nil {
		return fmt.Errorf("cannot give %s to the fence's user: %w", dir, err)
	}
	return nil
}

// chown makes u the owner of one entry of a folder, and keeps the entry's mode.
func (u user) chown(dir int, name string, st *unix.Stat_t) error {
	if err := unix.Fchownat(dir, name, u.uid, u.gid, unix.AT_SYMLINK_NOFOLLOW); err != nil || !isSetID(st) {
		return err
	}
	return unix.Fchmodat(dir, name, st.Mode&0o7777, 0) // Changing the owner has cleared the setuid and setgid bits.
}

func isSetID(st *unix.Stat_t) bool {
	return st.Mode&unix.S_IFMT == unix.S_IFREG && st.Mode&setIDBits != 0
}

// walk visits top and all below it. It keeps one folder open, and comes back up through "..", so that a tree may be of
// any depth.
func walk(top string, visit func(dir int, name string, st *unix.Stat_t) error) error {
	type level struct {
		device, inode uint64
		names         []string // the entries not yet visited
	}
	var open *os.File
	defer func() { closeFiles(open) }()
	dir := unix.AT_FDCWD
	stack := []level{{names: []string{top}}}
	enter := func(name string, want level) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		closeFiles(open)
		dir, open = fd, os.NewFile(uintptr(fd), name)
		var st unix.Stat_t
		if err := unix.Fstat(fd, &st); err != nil {
			return err
		}
		if st.Dev != want.device || st.Ino != want.inode {
			return errors.New("a folder in it has been moved")
		}
		return nil
	}
	for {
		here := &stack[len(stack)-1]
		if len(here.names) == 0 {
			if len(stack) <= 2 { // Only top itself and its parent are left.
				return nil
			}
			stack = stack[:len(stack)-1]
			if err := enter("..", stack[len(stack)-1]); err != nil {
				return err
			}
			continue
		}
		name := here.names[0]
		here.names = here.names[1:]
		var st unix.Stat_t
		err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil {
			err = visit(dir, name, &st)
		}
		if errors.Is(err, fs.ErrNotExist) && len(stack) > 1 {
			continue
		}
		if err != nil {
			return err
		}
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			continue
		}
		below := level{device: st.Dev, inode: st.Ino}
		err = enter(name, below)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		below.names, err = open.Readdirnames(-1)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		stack = append(stack, below)
	}
}

// makeFolderIn makes the folder name in dir. If we are root it gets dir's owner, as it would if a command had made it.
func makeFolderIn(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	if err := root.Mkdir(name, 0o755); err != nil || os.Geteuid() != 0 {
		return err
	}
	st := info.Sys().(*syscall.Stat_t)
	return root.Lchown(name, int(st.Uid), int(st.Gid))
}
