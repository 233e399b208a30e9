package fence

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/fence/first"
)

// launch is what a back end provides: a way to start the first process.
type launch struct {
	cmd    *exec.Cmd           // its first extra file is the control socket
	opened []*os.File          // to be closed once cmd has started
	nodes  []first.Node        // what is left for the first process to build
	admit  func(pid int) error // readies the started process for its plan
	become int                 // if not 0, the id that the first process must switch to
	lent   bool                // files written inside belong to another host user
}

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// native is the back end that needs nothing installed: it runs this binary
// again, in new namespaces.
func native(u user, l layout, control *os.File) (*launch, error) {
	n := &launch{admit: u.mapIDs, cmd: &exec.Cmd{
		Path:        selfExe,
		Args:        []string{first.Name},
		Env:         []string{"GOMAXPROCS=2"},
		Dir:         "/",
		ExtraFiles:  []*os.File{control},
		SysProcAttr: u.attributes(),
	}}
	if u.spare {
		n.become = userID
		if err := n.openAsRoot(u, l.named); err != nil {
			release(n.opened...)
			return nil, err
		}
	}
	n.nodes = slices.Concat(l.base, l.named)
	return n, nil
}

func (u user) attributes() *syscall.SysProcAttr {
	caps := []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
	if u.spare {
		caps = append(caps, unix.CAP_SETUID, unix.CAP_SETGID)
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
func (u user) mapIDs(pid int) error {
	setgroups := "deny" // only root may shed its supplementary groups
	if u.spare {
		setgroups = "allow"
	}
	write := func(name, text string) error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, name), []byte(text), 0)
	}
	return cmp.Or(
		write("setgroups", setgroups),
		write("gid_map", fmt.Sprintln(userID, u.gid, 1)),
		write("uid_map", fmt.Sprintln(userID, u.uid, 1)),
	)
}

// pass hands f to the first process and returns its descriptor there.
func (n *launch) pass(f *os.File) int {
	n.cmd.ExtraFiles = append(n.cmd.ExtraFiles, f)
	return first.ControlFD + len(n.cmd.ExtraFiles) - 1
}
