package fence

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// launch is what a back end provides: a way to start the first process.
type launch struct {
	cmd    *exec.Cmd           // its first extra file is the control socket
	opened []*os.File          // to be closed once cmd has started
	plan   firstprocess.Plan   // what is left for the first process to do
	admit  func(pid int) error // readies the started process for its plan
	lent   bool                // files written inside belong to another host user
}

// backends return a launch even with an error, if it holds open files.
var backends = map[string]func(user, layout, *os.File) (*launch, error){Native: native, Bwrap: bwrap}

// tamper is how tests take a protection away, to see the probe notice.
var tamper = func(*launch) {}

func newLaunch(control *os.File, attr *syscall.SysProcAttr) *launch {
	return &launch{
		cmd:   &exec.Cmd{Env: []string{"GOMAXPROCS=2"}, Dir: "/", ExtraFiles: []*os.File{control}, SysProcAttr: attr},
		admit: func(int) error { return nil },
	}
}

// pass hands f to the first process and returns its descriptor there.
func (n *launch) pass(f *os.File) int {
	n.cmd.ExtraFiles = append(n.cmd.ExtraFiles, f)
	return firstprocess.ControlFD + len(n.cmd.ExtraFiles) - 1
}

// give is pass for a file that we do not need afterwards.
func (n *launch) give(f *os.File) int {
	n.opened = append(n.opened, f)
	return n.pass(f)
}

// passSelf returns a path by which any user can run this binary.
func (n *launch) passSelf() (string, error) {
	if selfIsPublic() || os.Geteuid() != 0 {
		binary, err := os.Open(selfExe)
		return descriptorPath(n.give(binary)), err
	}
	binary, err := publicSelf()
	if err != nil {
		return "", fmt.Errorf("cannot copy the binary for the fence's user: %w; chmod a+rx it", err)
	}
	return descriptorPath(n.pass(binary)), nil
}

// complete adds to the plan what both back ends share.
func (n *launch) complete(spec Spec, l layout) (err error) {
	if spec.Gateway {
		n.plan.Port = gatewayPort
	}
	n.plan.Landlock = firstprocess.Landlock{ABI: firstprocess.LandlockABI(), Writable: l.writable()}
	if terminals, err := os.OpenFile("/dev/pts", unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
		n.plan.Landlock.Terminals = n.give(terminals)
	}
	n.plan.Filter, err = filter(n.lent, l.ids.UID == 0)
	return err
}

func (n *launch) policy(backend string, u user, l layout) Policy {
	return Policy{
		Backend:            backend,
		Namespaces:         []string{"user", "mount", "pid", "net", "ipc", "uts", "cgroup"},
		Seccomp:            fmt.Sprintf("%x", sha256.Sum256(n.plan.Filter)),
		Landlock:           n.plan.Landlock.ABI,
		InputSocketsClosed: n.plan.Landlock.ABI >= firstprocess.SocketABI,
		SpareUser:          u.spare,
		Image:              l.image != nil,
		UID:                l.ids.UID,
	}
}

func (n *launch) encodePlan() (*bytes.Buffer, error) {
	var encoded bytes.Buffer
	return &encoded, gob.NewEncoder(&encoded).Encode(n.plan)
}

const selfExe = "/proc/self/exe"

// selfNode mounts the running binary, or copies it if its file has since been
// replaced or removed, as a rebuild during a long run does.
func selfNode() firstprocess.Node {
	if path, err := os.Executable(); err == nil && sameFile(path, selfExe) {
		return firstprocess.Node{Kind: firstprocess.Bind, Path: Self, Source: path}
	}
	return firstprocess.Node{Kind: firstprocess.Program, Path: Self}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// selfIsPublic reports whether every user may read and run the binary.
func selfIsPublic() bool {
	info, err := os.Stat(selfExe)
	return err == nil && info.Mode()&0o005 == 0o005
}

// publicSelf returns a sealed copy of the binary that every user may run. It
// stays open for the life of the process.
var publicSelf = sync.OnceValues(func() (*os.File, error) {
	binary, err := os.Open(selfExe)
	if err != nil {
		return nil, err
	}
	defer release(binary)
	fd, err := unix.MemfdCreate("cavesson", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	memory := os.NewFile(uintptr(fd), "cavesson")
	defer release(memory)
	_, copyErr := io.Copy(memory, binary)
	_, sealErr := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	if err := errors.Join(copyErr, sealErr); err != nil {
		return nil, err
	}
	return os.Open(descriptorPath(fd)) // a file that is open for writing cannot be run
})

func descriptorPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
