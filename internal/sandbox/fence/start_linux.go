package fence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// fellBack is set once the host has denied our namespaces and allowed bubblewrap's.
var fellBack atomic.Bool

// Start builds a fence, which lasts until Close: ctx governs only the start.
func Start(ctx context.Context, spec Spec) (*Fence, error) {
	if err := CheckBackend(spec.Backend); err != nil {
		return nil, err
	}
	f, err := startOnEither(ctx, spec)
	switch {
	case err == nil:
		return f, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("cannot start the fence: %w", err)
}

func startOnEither(ctx context.Context, spec Spec) (*Fence, error) {
	switch {
	case spec.Backend != "":
		return startOn(ctx, spec.Backend, spec)
	case fellBack.Load():
		return startOn(ctx, Bwrap, spec)
	}
	f, err := startOn(ctx, Native, spec)
	if !errors.Is(err, ErrDenied) {
		return f, err
	}
	f, second := startOn(ctx, Bwrap, spec)
	switch {
	case second == nil:
		fellBack.Store(true)
		return f, nil
	case errors.Is(second, ErrDenied):
		return nil, fmt.Errorf("%w (bubblewrap is denied too)", err)
	}
	return nil, fmt.Errorf("%w (bubblewrap could not stand in: %v)", err, second)
}

func startOn(ctx context.Context, backend string, spec Spec) (*Fence, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	f := &Fence{dir: spec.workDir(), env: spec.Root.env(), ended: make(chan struct{})}
	if err := f.launch(backend, spec); err != nil {
		release(f.control)
		return nil, err
	}
	stop := context.AfterFunc(ctx, f.kill)
	err := f.awaitReady()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fence) launch(backend string, spec Spec) (err error) {
	l, err := spec.layout()
	if err != nil {
		return err
	}
	if err := checkDevices("/dev"); err != nil {
		return err
	}
	if f.user, err = hostUser(); err != nil {
		return err
	}
	var theirs *os.File
	if f.control, theirs, err = socketPair(unix.SOCK_SEQPACKET); err != nil {
		return err
	}
	defer release(theirs)
	how, err := backends[backend](f.user, l, theirs)
	if how != nil {
		defer func() { release(how.opened...) }()
	}
	if err != nil {
		return err
	}
	if err := how.complete(spec, l); err != nil {
		return err
	}
	if err := nameSenders(f.control, true); err != nil {
		return err
	}
	f.policy, f.child = how.policy(backend, f.user, l), how.cmd
	f.child.Stderr = &f.log
	tamper(how)
	return explainStart(f.spawn(how))
}

// spawn starts the first process, which does nothing until it has its plan.
func (f *Fence) spawn(how *launch) error {
	plan, err := how.encodePlan()
	if err != nil {
		return err
	}
	stdin, err := f.child.StdinPipe()
	if err != nil {
		return err
	}
	started := make(chan error)
	go f.parent(started)
	if err := <-started; err != nil {
		return err
	}
	if err := how.admit(f.child.Process.Pid); err != nil {
		f.kill()
		return err
	}
	go func() { _, _ = plan.WriteTo(stdin) }() // awaitReady hears of a failure
	return nil
}

// parent keeps its thread for as long as the first process lives, because the
// parent-death signal follows the thread that forked.
func (f *Fence) parent(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(f.ended)
	err := f.child.Start()
	started <- err
	if err == nil {
		_ = f.child.Wait() // lastWords reads the outcome
	}
}

func explainStart(err error) error {
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.ENOSYS:
		return denied(os.DirFS("/"), err)
	}
	return err
}

// findFirst learns the first process's id from its first message.
func (f *Fence) findFirst() (err error) {
	if f.pid, err = nextSender(f.control); err != nil {
		return f.lastWords()
	}
	p := f.child.Process
	if f.pid != p.Pid {
		if p, err = os.FindProcess(f.pid); err != nil {
			return err
		}
	}
	f.first.Store(p)
	return nameSenders(f.control, false)
}

func (f *Fence) awaitReady() error {
	if err := f.findFirst(); err != nil {
		return err
	}
	var fds []int
	err := await(f.control, func(socket int) (err error) {
		fds, err = firstprocess.Receive(socket)
		return err
	})
	if err != nil {
		return f.lastWords()
	}
	if len(fds) > 0 {
		socket := os.NewFile(uintptr(fds[0]), "gateway")
		defer release(socket)
		f.listener, err = net.FileListener(socket)
	}
	return err
}

// lastWords makes sure that the first process has ended, and says why it did.
func (f *Fence) lastWords() error {
	// A process that is going has closed its sockets a moment before it can be reaped.
	select {
	case <-f.ended:
	case <-time.After(time.Second):
	}
	f.kill()
	words := strings.TrimSpace(f.log.String())
	switch {
	case words == "" && !f.shut.Load():
		f.killed.Store(true)
		return fmt.Errorf("%w (%v)", ErrKilled, f.child.ProcessState)
	case words == "":
		return fmt.Errorf("its first process is gone (%v)", f.child.ProcessState)
	case f.child.ProcessState.ExitCode() == firstprocess.ExitDenied, bwrapDenied(words):
		return denied(os.DirFS("/"), errors.New(words))
	}
	return errors.New(words)
}

// obstacles are the known reasons for which a host denies namespaces, most
// telling first. Each applies if its file exists and begins with its text.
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

// denied adds to cause the remedy that fits the host whose root is given.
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
