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

// native is the back end that needs nothing installed: it runs this binary
// again, in new namespaces.
func native(u user, l layout, control *os.File) (n *launch, err error) {
	n = newLaunch(control, u.attributes(l))
	n.cmd.Path, n.cmd.Args = selfExe, []string{firstprocess.Name}
	n.admit = func(pid int) error { return u.mapIDs(pid, l.ids) }
	if u.spare {
		n.plan.Become = &l.ids
		if !selfIsPublic() {
			n.cmd.Path, err = n.passSelf()
		}
		if err == nil {
			err = n.openInputs(u, l.named)
		}
	}
	if err == nil && l.image != nil {
		err = n.openImage(u, l.image)
	}
	n.plan.Hostname = hostname
	// /proc is last, because its links lead to the descriptors that the first process holds.
	n.plan.Layout = slices.Concat(l.base, l.named, []firstprocess.Node{{Kind: firstprocess.Proc, Path: "/proc"}})
	return n, err
}

func (u user) attributes(l layout) *syscall.SysProcAttr {
	caps := []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
	if u.spare {
		caps = append(caps, unix.CAP_SETUID, unix.CAP_SETGID)
	}
	if l.image != nil { // overlay works with the rights of whoever mounted it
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
	setgroups := "deny" // only root may shed its supplementary groups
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
