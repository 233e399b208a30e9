package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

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

// pinSize bounds a pinned folder in memory. bubblewrap cannot mount a folder
// of its own making on itself, so each is a tmpfs.
const pinSize = 256 << 20

// options turns a view into bubblewrap's options.
type options struct {
	launch *launch
	args   []string
	err    error
}

func (o *options) add(args ...string) { o.args = append(o.args, args...) }

func (o *options) build(e *entry) {
	if e.made {
		o.make(e.Node)
	}
	for _, name := range slices.Sorted(maps.Keys(e.children)) {
		o.build(e.children[name])
	}
	if e.Kind == firstprocess.Mask {
		o.add("--remount-ro", e.Path)
	}
}

func (o *options) make(n firstprocess.Node) {
	switch n.Kind {
	case firstprocess.Bind:
		if n.Writable {
			o.add("--bind", n.Source, n.Path)
		} else {
			o.add("--ro-bind", n.Source, n.Path)
		}
	case firstprocess.Folder:
		o.add("--perms", "0755", "--dir", n.Path)
	case firstprocess.Link:
		o.add("--symlink", n.Source, n.Path)
	case firstprocess.Text:
		o.add("--perms", "0644", "--file", o.data(n.Data), n.Path)
	case firstprocess.File:
		o.add("--perms", "0555", "--ro-bind-data", o.data(n.Data), n.Path)
	case firstprocess.Program:
		o.add("--perms", "0555", "--ro-bind-data", o.pass(os.Open(selfExe)), n.Path)
	case firstprocess.Memory:
		o.add("--size", fmt.Sprint(n.Size), "--tmpfs", n.Path)
	case firstprocess.Mask, firstprocess.Pin:
		o.add("--size", fmt.Sprint(pinSize), "--tmpfs", n.Path)
	default:
		o.err = errors.Join(o.err, fmt.Errorf("bubblewrap cannot make %s; use the native back end", n.Path))
	}
}

// data returns the descriptor from which bubblewrap can read content.
func (o *options) data(content []byte) string {
	fd, err := unix.MemfdCreate("data", unix.MFD_CLOEXEC)
	if err != nil {
		return o.pass(nil, err)
	}
	f := os.NewFile(uintptr(fd), "data")
	_, err = f.WriteAt(content, 0)
	return o.pass(f, err)
}

func (o *options) pass(f *os.File, err error) string {
	o.err = errors.Join(o.err, err)
	return fmt.Sprint(o.launch.give(f))
}
