package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/fileattr"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// opaqueName is the extended attribute behind [entry.Opaque].
const opaqueName = "user.overlay.opaque"

var (
	errSecret  = errors.New("it holds a secret")
	errChanged = errors.New("it changed while it was being read")
)

// A describer turns the differences of one place into entries, and stores the content of their files.
type describer struct {
	*place
	*writer
	ctx    context.Context
	inodes map[stamp]*entry // the first entry of each file that has several names
}

// entryFor returns the entry for d, which is in the open folder dir, whose path is dirPath.
func (r *describer) entryFor(dir *os.File, d *difference, dirPath string) (*entry, error) {
	if err := context.Cause(r.ctx); err != nil {
		return nil, err
	}
	if r.holdsSecret(d.name) {
		return nil, fmt.Errorf("a name in %.200q: %w", dirPath, errSecret)
	}
	first := r.inodes[d.stamp]
	if d.described == nil && d.refusal == nil {
		if first != nil {
			d.described = first
		} else {
			d.described, d.refusal = r.describe(dir, d.node)
		}
	}
	if err := d.refusal; err != nil {
		if !errors.Is(err, errSecret) { // Other causes may pass, and are quickly found again.
			d.refusal = nil
		}
		return nil, fmt.Errorf("%.200q: %w", dirPath+d.name, err)
	}
	e := *d.described
	e.Name, e.Kept, e.Deleted, e.Inode = workspace.Text(d.name), d.kept, d.deleted, 0
	switch {
	case first != nil:
		e.Inode = first.Inode
	case d.isShared():
		e.Inode, r.inodes[d.stamp] = len(r.inodes)+1, &e
	}
	if len(d.below) == 0 {
		return &e, nil
	}
	opened, err := openFolder(dir, d.name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	for _, below := range d.below {
		child, err := r.entryFor(opened, below, dirPath+d.name+"/")
		if err != nil {
			return nil, err
		}
		e.Entries = append(e.Entries, child)
	}
	return &e, nil
}

// openFolder opens a folder in dir, only to reach what is in it. It follows no link.
func openFolder(dir *os.File, name string) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// describe reads all that there is to know of one file, apart from its names and a folder's content.
func (r *describer) describe(dir *os.File, n *node) (_ *entry, err error) {
	e := &entry{Mode: n.mode & 0o7777, Accessed: [2]int64{n.accessed.Sec, n.accessed.Nsec}, Modified: [2]int64{n.modified.Sec, n.modified.Nsec}}
	path := fileattr.At(dir, n.name)
	switch {
	case n.is(unix.S_IFCHR) && n.device == 0 && r.isLayer():
		return &entry{Kind: whiteout}, nil
	case n.is(unix.S_IFREG):
		e.Kind = regular
	case n.is(unix.S_IFDIR):
		e.Kind = folder
	case n.is(unix.S_IFIFO):
		e.Kind = fifo
	case n.is(unix.S_IFSOCK):
		e.Kind = socket
	case n.is(unix.S_IFLNK):
		target, err := os.Readlink(path)
		if err != nil {
			return nil, err
		}
		if r.holdsSecret(target) {
			return nil, errSecret
		}
		e.Kind, e.Target = symlink, workspace.Text(target)
	default:
		return nil, errors.New("it is a device")
	}
	if err := r.readAttrs(path, n, e); err != nil {
		return nil, err
	}
	if e.Kind == regular && n.size+n.allocated > 0 {
		if err := r.storeContent(r.ctx, dir, n, e); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// readAttrs gives e the owner and the extended attributes of the file at path. It fails if any could not be restored.
func (r *describer) readAttrs(path string, n *node, e *entry) error {
	ids := hostid.Current()
	var hasUser bool
	if e.UID, hasUser = ids.InsideUID(int(n.uid)); !hasUser {
		return errors.New("its owner is not one of the fence's users")
	}
	e.GID, _ = ids.InsideGID(int(n.gid)) // Any other group comes from a set-group-ID folder above ours, and does so again.
	names, err := listXattrs(path)
	if err != nil {
		return err
	}
	wanted := 0
	for _, name := range names {
		switch {
		case r.isLayer() && name == opaqueName:
			var value [1]byte
			if _, err := unix.Lgetxattr(path, name, value[:]); err != nil {
				return err
			}
			e.Opaque = value[0] == 'y'
		case isLabel(name), r.isLayer() && isOverlayNote(name):
		case name == string(fileattr.Capabilities) && !ids.Several():
			return errors.New("it has capabilities")
		default:
			wanted++
		}
	}
	if wanted == 0 {
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if e.Attrs, err = fileattr.Read(path, info); err != nil {
		return err
	}
	if len(e.Xattrs) != wanted {
		return errors.New("it has an extended attribute that cannot be restored")
	}
	for _, x := range e.Xattrs {
		if r.holdsSecret(string(x.Name)) || r.holdsSecret(string(x.Value)) {
			return errSecret
		}
	}
	return nil
}

// isLabel reports whether an extended attribute is one that the host's security module gives to every file.
func isLabel(name string) bool {
	return strings.HasPrefix(name, "security.") && name != string(fileattr.Capabilities)
}

// isOverlayNote reports whether an extended attribute is one with which overlay keeps inode numbers steady.
func isOverlayNote(name string) bool {
	return name == "user.overlay.origin" || name == "user.overlay.impure" || name == "user.overlay.uuid"
}

func listXattrs(path string) ([]string, error) {
	size, err := unix.Llistxattr(path, nil)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, os.NewSyscallError("listxattr", err)
	}
	list := make([]byte, size)
	if size, err = unix.Llistxattr(path, list); err != nil {
		return nil, os.NewSyscallError("listxattr", err)
	}
	return strings.FieldsFunc(string(list[:size]), func(r rune) bool { return r == 0 }), nil
}
