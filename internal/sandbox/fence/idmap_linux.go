package fence

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// owner is the user and group of a file.
type owner struct{ uid, gid int }

// idmaps holds a user namespace for each owner whose files have been lent.
var idmaps = struct {
	sync.Mutex
	byOwner map[owner]*os.File
}{byOwner: map[owner]*os.File{}}

// lend makes o's files in a detached tree appear to be u's. Nothing changes on disk.
func (u user) lend(tree int, o owner) error {
	idmaps.Lock()
	defer idmaps.Unlock()
	if idmaps.byOwner[o] == nil {
		namespace, err := u.newIdmap(o)
		if err != nil {
			return err
		}
		idmaps.byOwner[o] = namespace
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(idmaps.byOwner[o].Fd())}
	if unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr) == nil {
		return nil
	}
	// A mount further down may be of a kind that cannot be mapped.
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attr)
}

// newIdmap needs a short-lived process, since only a process can make a namespace.
func (u user) newIdmap(o owner) (*os.File, error) {
	idle := &exec.Cmd{Path: selfExe, Args: []string{firstprocess.IdleName}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: o.uid, HostID: u.uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: o.gid, HostID: u.gid, Size: 1}},
	}}
	if _, err := idle.StdinPipe(); err != nil {
		return nil, err
	}
	if err := idle.Start(); err != nil {
		return nil, err
	}
	defer func() {
		_ = idle.Process.Kill()
		_ = idle.Wait()
	}()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", idle.Process.Pid))
}
