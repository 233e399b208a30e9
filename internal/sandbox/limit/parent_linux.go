package limit

import (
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

// parent is a cgroup of our own, in which we may make one for each fence.
type parent struct {
	dir         string
	version     int
	controllers []string
}

var ownParents = sync.OnceValue(func() []parent {
	return findParents(read("/proc/self", "cgroup"), read("/proc/self", "mountinfo"))
})

// findParents also removes the cgroups that killed runs have left in them.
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
			files.SweepDirs(p.dir, groupPrefix, unix.Rmdir) // fails for one that holds a process
			parents = append(parents, p)
		}
	}
	return parents
}

func useful(controllers []string) []string {
	return slices.DeleteFunc(controllers, func(c string) bool { return c != memory && c != pids && c != cpu })
}

// locate returns the folder of a cgroup in the hierarchy of the listed controllers, which for v2 are none.
func locate(mounts []mount, list, path string) string {
	controller, _, _ := strings.Cut(list, ",")
	if strings.HasPrefix(path, "/..") { // outside our cgroup namespace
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
