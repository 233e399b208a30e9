package limit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// hostLeaf is where this process moves, since a v2 cgroup that holds processes cannot pass controllers on. It goes when
// the delegated cgroup does.
const hostLeaf = "cavesson-host"

// enable returns the controllers that new children of our v2 cgroup will have. It turns them on only in a cgroup that
// was delegated, and that holds no process but ours.
func enable(dir string, namespaceRoot bool) []string {
	// The machine's root cgroup alone may hold processes and pass controllers on, and it alone has no type.
	if read(dir, "cgroup.type") == "" {
		return useful(strings.Fields(read(dir, "cgroup.subtree_control")))
	}
	offered := useful(strings.Fields(read(dir, "cgroup.controllers")))
	if len(offered) == 0 || !namespaceRoot && !delegated(dir) {
		return nil
	}
	for range 10 { // a fence that was starting can arrive after the others have moved
		if vacate(dir) != nil {
			return nil
		}
		if write(dir, "cgroup.subtree_control", "+"+strings.Join(offered, " +")) == nil {
			return offered
		}
	}
	return nil
}

// delegated looks for systemd's mark, or for an ordinary user's ownership.
func delegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && st.Uid != 0 && int(st.Uid) == os.Geteuid()
}

// vacate moves this process and those that it started to hostLeaf, or nothing if there are others.
func vacate(dir string) error {
	members := strings.Fields(read(dir, "cgroup.procs"))
	if slices.ContainsFunc(members, foreign) {
		return errors.New("the cgroup is shared")
	}
	leaf := dir + "/" + hostLeaf
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, pid := range members {
		if err := write(leaf, "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

// foreign reports whether a process is neither this one nor descended from it.
func foreign(pid string) bool {
	id := number(pid)
	for id != 0 && id != int64(os.Getpid()) {
		id = sum(read(fmt.Sprint("/proc/", id), "status"), "PPid:")
	}
	return id == 0
}
