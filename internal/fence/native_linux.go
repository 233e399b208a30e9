package fence

import (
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
	cmd    *exec.Cmd    // its first extra file is the control socket
	opened []*os.File   // to be closed once cmd has started
	nodes  []first.Node // what is left for the first process to build
	lent   bool         // files written inside belong to another host user
}

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// native is the back end that needs nothing installed: it runs this binary
// again, in new namespaces.
func native(u user, l layout, control *os.File) (*launch, error) {
	n := &launch{cmd: &exec.Cmd{
		Path:        selfExe,
		Args:        []string{first.Name},
		Env:         []string{"GOMAXPROCS=2"},
		Dir:         "/",
		ExtraFiles:  []*os.File{control},
		SysProcAttr: u.attributes(),
	}}
	if u.spare {
		if err := n.openAsRoot(u, l.named); err != nil {
			release(n.opened...)
			return nil, err
		}
	}
	n.nodes = slices.Concat(l.base, l.named)
	return n, nil
}

func (u user) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  namespaces,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: userID, HostID: u.uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: userID, HostID: u.gid, Size: 1}},
		// Only root may shed its supplementary groups.
		GidMappingsEnableSetgroups: u.spare,
		Credential:                 &syscall.Credential{Uid: userID, Gid: userID},
		AmbientCaps:                []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE},
		Setsid:                     true,
		// The control socket covers our death at any moment. This covers a
		// first process that is too stuck to read it.
		Pdeathsig: unix.SIGKILL,
	}
}

// pass hands f to the first process and returns its descriptor there.
func (n *launch) pass(f *os.File) int {
	n.cmd.ExtraFiles = append(n.cmd.ExtraFiles, f)
	return first.ControlFD + len(n.cmd.ExtraFiles) - 1
}

// openAsRoot opens what the spare user could not: the binary and the inputs.
func (n *launch) openAsRoot(u user, nodes []first.Node) error {
	if !selfIsPublic() {
		binary, err := publicSelf()
		if err != nil {
			return fmt.Errorf("cannot copy the binary for the fence's user: %w; chmod a+rx it", err)
		}
		n.cmd.Path = descriptorPath(n.pass(binary))
	}
	for i := range nodes {
		if nodes[i].Kind == first.Bind {
			if err := n.openInput(u, &nodes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *launch) openInput(u user, node *first.Node) error {
	var st unix.Stat_t
	if err := unix.Stat(node.Source, &st); err != nil {
		return fmt.Errorf("cannot show %s: %w", node.Source, err)
	}
	given := int(st.Uid) == u.uid
	// If this fails, as it does for root without CAP_SYS_ADMIN, the first
	// process tries the path for itself.
	tree, err := first.OpenTree(node.Source)
	if err == nil {
		f := os.NewFile(uintptr(tree), node.Source)
		n.opened, node.Tree = append(n.opened, f), n.pass(f)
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
		*node = first.Node{Kind: first.Program, Path: Self}
	case node.Tree == 0 && !reachable(node.Source):
		return fmt.Errorf("cannot open %s for the fence's user: %w; run as an ordinary user, or give root CAP_SYS_ADMIN (in Docker, --cap-add SYS_ADMIN)", node.Source, err)
	}
	return nil
}

// refuseSetID guards a folder that is lent for writing. The filter stops new
// setuid files, but a write through mmap would keep an old one's bits.
func refuseSetID(path string) error {
	err := walk(unix.AT_FDCWD, path, func(_ int, name string, st *unix.Stat_t) error {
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
