package limit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// The cgroup controllers that we use.
const (
	memory = "memory"
	pids   = "pids"
	cpu    = "cpu"
)

// A parent is a cgroup that this process belongs to, and in which it may create one for each fence.
type parent struct {
	dir         string
	version     int
	controllers []string
}

var ownParents = sync.OnceValue(func() []parent {
	return findParents(read("/proc/self", "cgroup"), read("/proc/self", "mountinfo"))
})

// findParents returns the cgroups in which we may create children, given the text of /proc/self/cgroup and /proc/self/mountinfo. It
// also removes the children that killed runs have left in them.
func findParents(membership, mountinfo string) (parents []parent) {
	mounts := parseMounts(mountinfo)
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		list, path, _ := strings.Cut(rest, ":")
		p := parent{dir: locate(mounts, list, path), version: 1, controllers: useful(strings.Split(list, ","))}
		if p.dir == "" || unix.Access(p.dir, unix.W_OK) != nil {
			continue
		}
		if list == "" {
			p.version, p.controllers = 2, enable(p.dir, path == "/")
		}
		if len(p.controllers) > 0 {
			files.SweepDirs(p.dir, groupPrefix, unix.Rmdir) // Rmdir fails for a cgroup that still holds a process.
			parents = append(parents, p)
		}
	}
	return parents
}

// useful filters a list of cgroup controllers, in place, down to memory, pids and cpu.
func useful(controllers []string) []string {
	return slices.DeleteFunc(controllers, func(c string) bool { return c != memory && c != pids && c != cpu })
}

// locate returns the folder of the cgroup path, or "" if it is not mounted. list is its hierarchy's controllers, separated by
// commas, and is empty for v2.
func locate(mounts []mount, list, path string) string {
	controller, _, _ := strings.Cut(list, ",")
	if strings.HasPrefix(path, "/..") { // The cgroup lies outside our cgroup namespace.
		return ""
	}
	for _, m := range slices.Backward(mounts) {
		if list == "" && m.kind == "cgroup2" || m.kind == "cgroup" && slices.Contains(m.superOptions, controller) {
			if inside, err := filepath.Rel(m.root, path); err == nil && filepath.IsLocal(inside) {
				return filepath.Join(m.point, inside)
			}
		}
	}
	return ""
}

// hostLeaf is the child cgroup into which this process moves, because a v2 cgroup that holds processes cannot pass controllers
// on. It is removed along with the delegated cgroup.
const hostLeaf = "cavesson-host"

// enable returns the controllers that new children of our v2 cgroup will have. It turns them on only in a cgroup that
// was delegated, and that holds no process but ours.
func enable(dir string, namespaceRoot bool) []string {
	// Use the machine's root cgroup as it is. It alone has no type, and may both hold processes and pass controllers on.
	if read(dir, "cgroup.type") == "" {
		return useful(strings.Fields(read(dir, "cgroup.subtree_control")))
	}
	offered := useful(strings.Fields(read(dir, "cgroup.controllers")))
	if len(offered) == 0 || !namespaceRoot && !delegated(dir) {
		return nil
	}
	for range 10 { // Retry, because the first process of a starting fence can appear in dir after vacate has emptied it.
		if vacate(dir) != nil {
			return nil
		}
		if write(dir, "cgroup.subtree_control", "+"+strings.Join(offered, " +")) == nil {
			return offered
		}
	}
	return nil
}

// delegated reports whether a cgroup is ours to manage: systemd has marked it so, or we are an ordinary user who owns it.
func delegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && st.Uid != 0 && int(st.Uid) == os.Geteuid()
}

// vacate moves this process and its descendants from dir to hostLeaf. It moves nothing if dir also holds other processes.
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
