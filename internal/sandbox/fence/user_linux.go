package fence

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// spareIDs are the host ids that root's fences may run as, in order of choice.
// The first lies above the ranges that accounts, subuids and systemd's
// containers use. The second is for containers that have only 65,536.
var spareIDs = []int{2_000_007_411, 65533}

// user is who the fence's processes are to the host.
type user struct {
	uid, gid int
	spare    bool // not our own ids, because we are root
}

var hostUser = sync.OnceValues(func() (user, error) {
	if os.Geteuid() != 0 {
		return user{uid: os.Geteuid(), gid: os.Getegid()}, nil
	}
	uids, uidErr := os.ReadFile("/proc/self/uid_map")
	gids, gidErr := os.ReadFile("/proc/self/gid_map")
	if err := errors.Join(uidErr, gidErr); err != nil {
		return user{}, fmt.Errorf("%w; the fence needs /proc, and a kernel with user namespaces", err)
	}
	return spareUser(string(uids), string(gids))
})

// spareUser never settles for root: even without capabilities it owns the
// host's files.
func spareUser(uidMap, gidMap string) (user, error) {
	for _, id := range spareIDs {
		if covers(uidMap, id) && covers(gidMap, id) {
			return user{uid: id, gid: id, spare: true}, nil
		}
	}
	return user{}, errors.New("root has no spare user id here; run as an ordinary user, or give this container 65,536 ids")
}

func covers(idMap string, id int) bool {
	for line := range strings.Lines(idMap) {
		var inside, outside, count int64
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil && inside <= int64(id) && int64(id) < inside+count {
			return true
		}
	}
	return false
}

// openInputs opens, as root, what the spare user could not.
func (n *launch) openInputs(u user, nodes []firstprocess.Node) error {
	for i := range nodes {
		if nodes[i].Kind == firstprocess.Bind {
			if err := n.openInput(u, &nodes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *launch) openInput(u user, node *firstprocess.Node) error {
	var st unix.Stat_t
	if err := unix.Stat(node.Source, &st); err != nil {
		return fmt.Errorf("cannot show %s: %w", node.Source, err)
	}
	given := int(st.Uid) == u.uid
	// If this fails, as it does for root without CAP_SYS_ADMIN, the first
	// process tries the path for itself.
	tree, err := firstprocess.OpenTree(node.Source)
	if err == nil {
		node.Tree = n.give(os.NewFile(uintptr(tree), node.Source))
		if !given {
			err = u.lend(tree, owner{int(st.Uid), int(st.Gid)})
		}
	}
	switch {
	case node.Writable && !given && err != nil:
		return fmt.Errorf("cannot lend %s to the fence's user through an idmapped mount: %w; run as its owner if that is not root, use a folder on ext4, xfs or btrfs, or chown -R %d:%d it", node.Source, err, u.uid, u.gid)
	case node.Writable && !given:
		n.lent = true
		return refuseSetID(node.Source)
	case node.Path == Self && err != nil && (!selfIsPublic() || !reachable(node.Source)):
		*node = firstprocess.Node{Kind: firstprocess.Program, Path: Self}
	case node.Tree == 0 && !reachable(node.Source):
		return fmt.Errorf("cannot open %s for the fence's user: %w; run as an ordinary user, or give root CAP_SYS_ADMIN (in Docker, --cap-add SYS_ADMIN)", node.Source, err)
	}
	return nil
}

// refuseSetID guards a folder that is lent for writing. The filter stops new
// setuid files, but a write through mmap would keep an old one's bits.
func refuseSetID(path string) error {
	err := walk(path, func(_ int, name string, st *unix.Stat_t) error {
		if isSetID(st) {
			return fmt.Errorf("it holds the setuid or setgid file %q; move that out or chmod ug-s it", name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot make %s writable: %w", path, err)
	}
	return nil
}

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
