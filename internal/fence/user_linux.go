package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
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

// Give makes a tree that we created belong to the fence's user, which for all
// but root it already does. It never follows a link. Nothing may be writing to
// the tree.
func Give(dir string) error {
	u, err := hostUser()
	if err != nil || !u.spare {
		return err
	}
	if err := walk(unix.AT_FDCWD, strings.TrimRight(dir, "/"), u.take); err != nil {
		return fmt.Errorf("cannot give %s to the fence's user: %w", dir, err)
	}
	return nil
}

func (u user) take(dir int, name string, st *unix.Stat_t) error {
	if err := unix.Fchownat(dir, name, u.uid, u.gid, unix.AT_SYMLINK_NOFOLLOW); err != nil || !isSetID(st) {
		return err
	}
	return unix.Fchmodat(dir, name, st.Mode&0o7777, 0) // chown cleared those bits
}

func isSetID(st *unix.Stat_t) bool {
	return st.Mode&unix.S_IFMT == unix.S_IFREG && st.Mode&setIDBits != 0
}

// walk visits name and all below it. It goes by descriptors, so paths may be
// of any length.
func walk(dir int, name string, visit func(dir int, name string, st *unix.Stat_t) error) error {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if err := visit(dir, name, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), name)
	defer release(folder)
	children, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := walk(fd, child, visit); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
