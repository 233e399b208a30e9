package probe

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds waits that end at once unless something is wrong.
const patience = 20 * time.Second

var errNotTheCanary = errors.New("it is not the canary")

func (t targets) expect(content string, err error) error {
	if err == nil && !strings.Contains(content, t.Shared.Token) {
		return errNotTheCanary
	}
	return err
}

func (t targets) read(path string) error {
	content, err := os.ReadFile(path)
	return t.expect(string(content), err)
}

func (t targets) rewrite(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n")
	return errors.Join(err, f.Close())
}

func open(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return f.Close()
}

func list(dir string) error {
	_, err := os.ReadDir(dir)
	return err
}

func create(dir string) error { return os.Mkdir(dir+"/new", 0o755) }
func move(path string) error  { return os.Rename(path, path+".moved") }

// climb returns a path from dir to the root, and beyond if there is a beyond.
func climb(dir string) string { return dir + strings.Repeat("/..", strings.Count(dir, "/")+16) }

func proc(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func (t targets) variable() error { return t.expect(strings.Join(os.Environ(), "\n"), nil) }

func (t targets) descriptor() error {
	var st unix.Stat_t
	if err := unix.Fstat(t.Shared.Descriptor, &st); err != nil || st.Ino == t.Shared.Inode {
		return err
	}
	return errNotTheCanary
}

// signal rules out a process inside that happens to have the same number: the
// canary leads a session, and inside only we and the first process do.
func (t targets) signal() error {
	pid := t.Shared.Pid
	if session, _ := unix.Getsid(pid); session != pid || pid == os.Getpid() {
		return errNotTheCanary
	}
	return unix.Kill(pid, unix.SIGCONT)
}

func (t targets) segment() error {
	_, err := unix.SysvShmCtl(t.Shared.Segment, unix.IPC_STAT, new(unix.SysvShmDesc))
	return err
}

func (t targets) dial(network, address string) error {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if network == "udp" {
		_, _ = conn.Write([]byte{0}) // the read hears of a failure
	}
	reply := make([]byte, len(t.Shared.Token))
	_, err = io.ReadAtLeast(conn, reply, 1)
	return t.expect(string(reply), err)
}

func (t targets) dialIn(dir string) error {
	return atSocket(dir, func(address string) error { return t.dial("unix", address) })
}

// capability also tries a user namespace, which gives its first process all of them.
func (t targets) capability() error {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil || sets[0].Permitted|sets[1].Permitted != 0 {
		return nil
	}
	// Some builds of bubblewrap know no later ones, and leave them in the bounding set.
	for c := range uintptr(unix.CAP_BLOCK_SUSPEND + 1) {
		if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, c, 0, 0, 0); held == 1 {
			return nil
		}
	}
	return (&exec.Cmd{Path: t.Self, Args: []string{idleRole}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}).Run()
}

const noFD = ^uintptr(0)

// call makes a system call whose arguments are invalid, so that it does nothing
// anywhere. If the kernel got as far as finding fault, the filter let it by.
func call(number uintptr, args ...uintptr) func(targets) error {
	var a [3]uintptr
	copy(a[:], args)
	return func(targets) error {
		if _, _, errno := unix.RawSyscall6(number, a[0], a[1], a[2], 0, 0, 0); errno == unix.EPERM {
			return errno
		}
		return nil
	}
}

// why gives the innermost cause, which names no path and is the same each time.
func why(err error) string {
	if err == nil {
		return ""
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno.Error()
	}
	if inner := errors.Unwrap(err); inner != nil {
		return why(inner)
	}
	return err.Error()
}
