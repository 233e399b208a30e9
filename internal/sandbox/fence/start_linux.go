package fence

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// firstAllowed is the index in backends at which to start trying. The host has denied the back ends before it.
var firstAllowed atomic.Int32

// Start builds a fence, which lasts until Close. The context governs only the start.
func Start(ctx context.Context, spec Spec) (*Fence, error) {
	candidates := backends[firstAllowed.Load():]
	if spec.Backend != "" {
		b, err := findBackend(spec.Backend)
		if err != nil {
			return nil, err
		}
		candidates = []backend{b}
	}
	f, err := startOnAny(ctx, candidates, spec)
	switch {
	case err == nil:
		return f, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("cannot start the fence: %w", err)
}

// startOnAny tries the candidates in order. It moves on to the next only if the host denies one.
func startOnAny(ctx context.Context, candidates []backend, spec Spec) (*Fence, error) {
	f, firstErr := startOn(ctx, candidates[0], spec)
	if !errors.Is(firstErr, ErrDenied) {
		return f, firstErr
	}
	for _, b := range candidates[1:] {
		f, err := startOn(ctx, b, spec)
		if err == nil {
			firstAllowed.Store(int32(slices.Index(backends, b)))
			return f, nil
		}
		if !errors.Is(err, ErrDenied) {
			return nil, fmt.Errorf("%w (%s could not stand in: %v)", firstErr, b.title(), err)
		}
		firstErr = fmt.Errorf("%w (%s is denied too)", firstErr, b.title())
	}
	return nil, firstErr
}

func startOn(ctx context.Context, b backend, spec Spec) (*Fence, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if spec.hasTestsSide() {
		if err := CheckTestsBeside(b.name(), true); err != nil {
			return nil, fmt.Errorf("its tests are to run beside other processes, and %w", err)
		}
	}
	f := &Fence{running: &running{backend: b, dir: spec.workDir(), ended: make(chan struct{})}, account: spec.Root.user()}
	f.sides = []*Fence{f}
	if err := f.launch(spec); err != nil {
		closeFiles(f.control)
		return nil, err
	}
	stop := context.AfterFunc(ctx, f.kill)
	err := f.awaitReady()
	if err == nil {
		err = f.startIntercepting(ctx, spec)
	}
	if err == nil && spec.hasTestsSide() {
		err = f.openTestsSide(ctx, spec)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// launch works out the fence's plan, starts the first process and sends it that plan.
func (f *Fence) launch(spec Spec) error {
	l, err := spec.layout()
	if err != nil {
		return err
	}
	l.limits = spec.Limits
	if err := checkDevices("/dev"); err != nil {
		return err
	}
	if f.user, err = hostUser(); err != nil {
		return err
	}
	ours, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return err
	}
	f.control = ours
	n := newLaunch(f.user, theirs)
	defer func() { closeFiles(n.opened...) }()
	if err := f.backend.configure(n, l); err != nil {
		return err
	}
	if err := n.completePlan(spec, l); err != nil {
		return err
	}
	if err := passCredentials(f.control, true); err != nil {
		return err
	}
	f.policy = n.policy(f.backend.name(), l)
	f.writableMounts = l.writableMounts()
	f.places = l.places()
	for _, node := range l.named {
		if node.Kind != firstprocess.Folder {
			f.mountPoints = append(f.mountPoints, node.Path)
		}
	}
	f.child = n.cmd
	f.child.Stderr = &f.stderr
	tamper(n)
	return explainStart(f.spawn(n))
}

// spawn starts the fence's first process and sends it n.plan. The process does nothing until it has read the plan.
func (f *Fence) spawn(n *launch) error {
	var plan bytes.Buffer
	if err := gob.NewEncoder(&plan).Encode(n.plan); err != nil {
		return err
	}
	stdin, err := f.child.StdinPipe()
	if err != nil {
		return err
	}
	started := make(chan error)
	go f.runChild(started)
	if err := <-started; err != nil {
		return err
	}
	if err := n.afterStart(f.child.Process.Pid); err != nil {
		f.kill()
		return err
	}
	go func() { _, _ = plan.WriteTo(stdin) }() // Ignore a failed write, which awaitReady will notice.
	return nil
}

// runChild starts the child and waits for it. It stays on one thread throughout, because the kernel sends the parent-death
// signal as soon as the thread that forked has ended.
func (f *Fence) runChild(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(f.ended)
	err := f.child.Start()
	started <- err
	if err == nil {
		_ = f.child.Wait() // exitReason reads the exit status later.
	}
}

// explainStart wraps err in [ErrDenied] if its errno is one with which kernels refuse new namespaces.
func explainStart(err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.ENOSYS:
		return denied(os.DirFS("/"), err)
	}
	return err
}

// findFirstProcess waits for the first process's ready message, and learns its pid from the sender's credentials. Under
// bubblewrap it is not our direct child.
func (f *Fence) findFirstProcess() (err error) {
	if f.pid, err = peekSender(f.control); err != nil {
		return f.exitReason()
	}
	p := f.child.Process
	if f.pid != p.Pid {
		if p, err = os.FindProcess(f.pid); err != nil {
			return err
		}
	}
	f.first.Store(p)
	return passCredentials(f.control, false)
}

// awaitReady waits until the first process has built the fence, and takes the gateway's listener if it sent one.
func (f *Fence) awaitReady() error {
	if err := f.findFirstProcess(); err != nil {
		return err
	}
	var fds []int
	err := whenReadable(f.control, func(socket int) (err error) {
		fds, err = firstprocess.Receive(socket)
		return err
	})
	if err != nil {
		return f.exitReason()
	}
	if len(fds) == 0 {
		return nil
	}
	socket := os.NewFile(uintptr(fds[0]), "gateway")
	defer closeFiles(socket)
	f.listener, err = net.FileListener(socket)
	return err
}

// obstacles are the known reasons why a host denies namespaces, the most conclusive first. An obstacle applies if its file exists
// and the file's content starts with the text in begins.
var obstacles = []struct{ file, begins, remedy string }{
	{"proc/sys/user/max_user_namespaces", "0",
		"user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=16384`"},
	{"proc/sys/kernel/osrelease", "4.4.0-",
		"this kernel is too old, or is WSL 1, which has no namespaces: in Windows, run `wsl --set-version DISTRIBUTION 2` and `wsl --update`"},
	{".dockerenv", "",
		"Docker denies namespaces and a fresh /proc by default: start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, and run as an ordinary user or add `--cap-add SYS_ADMIN`"},
	{"run/.containerenv", "",
		"Podman masks parts of /proc by default: start the container with `--security-opt unmask=ALL`"},
	{"proc/sys/kernel/unprivileged_userns_clone", "0",
		"user namespaces are for root only: run `sudo sysctl kernel.unprivileged_userns_clone=1`"},
	{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
		"AppArmor restricts user namespaces, as on Ubuntu 24.04 and later: give this binary the profile that `cavesson doctor` prints, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"},
}

// denied wraps cause in [ErrDenied], with the remedy that fits the host. host is that machine's root file system.
func denied(host fs.FS, cause error) error {
	remedy := "the fence needs Linux 5.12 or later with user namespaces: check the user.max_*_namespaces sysctls, and that no container, chroot or security module forbids them"
	for _, o := range obstacles {
		if text, err := fs.ReadFile(host, o.file); err == nil && strings.HasPrefix(string(text), o.begins) {
			remedy = o.remedy
			break
		}
	}
	return fmt.Errorf("%w (%w); %s", ErrDenied, cause, remedy)
}
