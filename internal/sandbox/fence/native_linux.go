package fence

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

func (native) configure(n *launch, l layout) (err error) {
	n.cmd.Path = selfExe
	n.cmd.Args = []string{firstprocess.Name}
	n.cmd.SysProcAttr = nativeAttributes(n.user, l)
	n.afterStart = func(pid int) error { return n.user.mapIDs(pid, l.ids) }
	if n.user.spare {
		n.plan.Become = &l.ids
		if !selfIsPublic() {
			if n.cmd.Path, err = n.passSelf(); err != nil {
				return err
			}
		}
		if err := n.openInputs(l.named); err != nil {
			return err
		}
	}
	if l.image != nil {
		if err := n.openImage(l.image); err != nil {
			return err
		}
	}
	n.plan.Hostname = hostname
	// Mount /proc last: its links lead to the first process's descriptors, so no other target may be resolved through it.
	n.plan.Layout = slices.Concat(l.base, l.named, []firstprocess.Node{{Kind: firstprocess.Proc, Path: "/proc"}})
	return nil
}

// wasDenied is always false, because the first process reports a denial by its exit status.
func (native) wasDenied(string) bool { return false }

// nativeAttributes start a process in new namespaces, with the capabilities that it needs there to build the fence.
func nativeAttributes(u user, l layout) *syscall.SysProcAttr {
	caps := []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
	if u.spare {
		caps = append(caps, unix.CAP_SETUID, unix.CAP_SETGID)
	}
	if l.image != nil { // An overlay accesses its layers with the capabilities of whoever mounted it.
		caps = append(caps, firstprocess.RootCapabilities...)
	}
	return &syscall.SysProcAttr{
		// Go's own id mappings need a full fork, whose cost grows with our
		// heap. So we vfork, and mapIDs writes them after the exec.
		Cloneflags:  namespaces | unix.CLONE_VM | unix.CLONE_VFORK,
		AmbientCaps: caps,
		Setsid:      true,
	}
}

// mapIDs makes u the only user in the namespace of the process pid.
func (u user) mapIDs(pid int, inside firstprocess.IDs) error {
	setgroups := "deny" // Only root may let the process drop its supplementary groups.
	if u.spare {
		setgroups = "allow"
	}
	write := func(name, text string) error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, name), []byte(text), 0)
	}
	if err := write("setgroups", setgroups); err != nil {
		return err
	}
	if err := write("gid_map", fmt.Sprintln(inside.GID, u.gid, 1)); err != nil {
		return err
	}
	return write("uid_map", fmt.Sprintln(inside.UID, u.uid, 1))
}
