package firstprocess

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// init takes the process over if it was started in one of this package's roles.
func init() {
	args := os.Args
	switch {
	case len(args) == 1 && args[0] == Name,
		len(args) == 2 && args[1] == Name && os.Getpid() == 1: // bubblewrap before 0.9 cannot set argv[0].
		exit(run())
	case len(args) == 1 && args[0] == IdleName:
		_, err := io.Copy(io.Discard, os.Stdin)
		exit(err)
	case len(args) == 2 && args[0] == StageName:
		exit(stage(args[1]))
	}
}

// notForUsers is the error for someone who starts one of the roles by hand.
func notForUsers(name string) error {
	return errors.New(name + " is internal to cavesson; use `cavesson fence`")
}

// deniedError marks a failure that the host's policy on namespaces explains.
type deniedError struct{ error }

// exit ends the process, and the kernel then kills all others in the fence.
func exit(err error) {
	if err == nil {
		unix.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.As(err, new(deniedError)) {
		unix.Exit(ExitDenied)
	}
	unix.Exit(1)
}

// run builds the fence and then serves commands until the process exits. It returns only if the fence could not be built.
func run() error {
	if kind, _ := unix.GetsockoptInt(ControlFD, unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_SEQPACKET {
		return notForUsers(Name)
	}
	// Capabilities and seccomp filters belong to a thread. This thread gives up its privileges, and then forks every command.
	runtime.LockOSThread()

	var plan Plan
	if err := gob.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	// When memory runs out, the kernel should kill a fenced process before any other, and the largest of those first. So all
	// of them inherit the highest score. If this write is refused, a launcher that is root sets the score from outside.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	listener, err := prepare(plan)
	if err != nil {
		return err
	}
	if err := Send(ControlFD, listener...); err != nil {
		return fmt.Errorf("report to the launcher: %w", err)
	}
	closeAll(listener...)
	serve()
	return nil
}

// prepare builds the fence and confines this thread. It returns the listener's descriptor, if the plan asks for one.
func prepare(plan Plan) (listener []int, err error) {
	if err := become(plan.Become); err != nil {
		return nil, deniedError{during("give up root", err)}
	}
	if err := protect(plan); err != nil {
		return nil, err
	}
	if err := setUpNetwork(plan.Hostname); err != nil { // This must come before build, which may make /proc/sys read-only.
		return nil, deniedError{err}
	}
	if err := build(plan.Image, plan.Layout); err != nil {
		return nil, err
	}
	if plan.Port != 0 {
		fd, err := listen(plan.Port)
		if err != nil {
			return nil, fmt.Errorf("listen on port %d: %w", plan.Port, err)
		}
		listener = []int{fd}
	}
	return listener, confine(plan)
}

// do calls f, unless the plan skips the step.
func (p Plan) do(step Step, f func() error) error {
	if slices.Contains(p.Skip, step) {
		return nil
	}
	return during(string(step), f())
}

// during names the step at which err, if any, happened.
func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// setUpNetwork names the host and brings up loopback, the only interface.
func setUpNetwork(hostname string) error {
	if hostname == "" {
		return nil
	}
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return during("set the host name", err)
	}
	// Let tasks start servers on low ports such as 80. Nothing else depends on this, so a failure is ignored.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return during("bring up loopback", bringUp("lo"))
}

func bringUp(name string) error {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeAll(fd)
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// listen opens a loopback port. A socket stays in the network namespace where it was made, so the launcher can accept
// connections on it directly.
func listen(port int) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		return 0, err
	}
	return fd, unix.Listen(fd, unix.SOMAXCONN)
}

// stageDir is where a Stage mounts the inputs, in its own mount namespace. bubblewrap needs nothing that this covers.
const stageDir = "/sys"

// A Stage is the step between root and bubblewrap, which must not run as root and takes its inputs as paths. In a new mount
// namespace it mounts the inputs where the spare user can reach them, becomes that user, and runs bubblewrap.
type Stage struct {
	Trees   []int // descriptors of detached trees
	Become  int   // the spare user's id, also used for the group
	Program string
	Argv    []string
}

// StagedPath is where bubblewrap finds one of Stage.Trees.
func StagedPath(tree int) string { return fmt.Sprint(stageDir, "/", tree) }

// stage carries out the Stage whose JSON is given. It returns only if it fails.
func stage(encoded string) error {
	var s Stage
	if err := json.Unmarshal([]byte(encoded), &s); err != nil || s.Become <= 0 || s.Become > math.MaxInt32 {
		return notForUsers(StageName)
	}
	// Only this thread enters the new namespace. It is also the one that calls exec, because init runs locked to its thread.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return deniedError{during("make a mount namespace", err)}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return deniedError{during("make the mounts private", err)}
	}
	unix.Umask(0o022)
	if err := mountMemory(stageDir, scaffoldSize); err != nil {
		return deniedError{during("make room for the inputs", err)}
	}
	for _, tree := range s.Trees {
		if err := stageTree(tree); err != nil {
			return during("stage an input", err)
		}
	}
	if err := become(&IDs{s.Become, s.Become}); err != nil {
		return during("give up root", err)
	}
	return during("run bwrap", syscall.Exec(s.Program, s.Argv, os.Environ()))
}

func stageTree(tree int) error {
	if err := restrict(tree, Node{Writable: true}); err != nil { // bubblewrap makes it read-only if need be.
		return err
	}
	if err := makeEmpty(StagedPath(tree), isFolder(tree)); err != nil {
		return err
	}
	return attach(tree, StagedPath(tree))
}
