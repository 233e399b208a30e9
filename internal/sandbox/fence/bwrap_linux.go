package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// bwrap is the back end for hosts that admit bubblewrap and not us. The first
// process then has no capabilities, so bubblewrap builds everything.
//
// --die-with-parent and --info-fd are left out on purpose. Either can end
// bubblewrap before it has released its child, which then waits for ever.
func bwrap(u user, l layout, control *os.File) (*launch, error) {
	if l.image != nil {
		return nil, errors.New("the bwrap back end cannot run an image; use the native one, and `cavesson doctor` if the host denies it")
	}
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, ErrNoBwrap
	}
	n := newLaunch(control, &syscall.SysProcAttr{Setsid: true})
	if u.spare {
		if err := n.openInputs(u, l.named); err != nil {
			return n, err
		}
	}
	argv, err := n.bwrapArgv(l)
	if err != nil {
		return n, err
	}
	n.cmd.Path, n.cmd.Args = program, argv
	if u.spare {
		return n, n.leaveRoot(u, l.named)
	}
	return n, nil
}

// bwrapArgv keeps the options in a file: they hold host paths, and may be many.
func (n *launch) bwrapArgv(l layout) ([]string, error) {
	view, err := newView(slices.Concat(l.base, l.named))
	if err != nil {
		return nil, err
	}
	o := options{launch: n}
	o.add("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup",
		"--uid", fmt.Sprint(userID), "--gid", fmt.Sprint(userID), "--hostname", hostname, "--cap-drop", "ALL",
		"--as-pid-1", "--chdir", "/", "--proc", "/proc", "--dev", "/dev")
	o.build(view)
	o.add("--remount-ro", "/dev", "--remount-ro", "/")
	file := o.data([]byte(strings.Join(o.args, "\x00") + "\x00"))
	binary, err := n.passSelf()
	return []string{"bwrap", "--args", file, binary, firstprocess.Name}, errors.Join(o.err, err)
}

// leaveRoot has bubblewrap run as the spare user, who may be unable to reach
// it or the inputs by their paths.
func (n *launch) leaveRoot(u user, nodes []firstprocess.Node) error {
	program, err := os.Open(n.cmd.Path)
	if err != nil {
		return err
	}
	stage := firstprocess.Stage{Become: u.uid, Program: descriptorPath(n.give(program)), Argv: n.cmd.Args}
	for _, node := range nodes {
		if node.Tree != 0 {
			stage.Trees = append(stage.Trees, node.Tree)
		}
	}
	if len(stage.Trees) == 0 {
		n.cmd.Path = stage.Program
		n.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(u.uid), Gid: uint32(u.gid)}
		return nil
	}
	encoded, err := json.Marshal(stage)
	n.cmd.Path, n.cmd.Args = selfExe, []string{firstprocess.StageName, string(encoded)}
	return err
}

// bwrapDenied reports whether bubblewrap's last words blame the host's policy.
func bwrapDenied(words string) bool {
	signs := []string{"namespace", "uid map", "gid map", "loopback", "mount proc", "make / slave", "pivot_root"}
	return strings.HasPrefix(words, "bwrap: ") && slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(words, sign) })
}
