package fence

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/fence/first"
)

// Fence is a running sandbox. It is safe for concurrent use.
type Fence struct {
	dir      string
	user     user
	control  *os.File
	listener net.Listener
	closing  sync.Once

	first *exec.Cmd
	ended chan struct{} // closed once first has been waited for
	log   bytes.Buffer  // first's standard error; read it only after ended
}

// Start builds a fence, which lasts until Close: ctx governs only the start.
func Start(ctx context.Context, spec Spec) (*Fence, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	f := &Fence{dir: spec.workDir(), ended: make(chan struct{})}
	if err := f.launch(spec); err != nil {
		release(f.control)
		return nil, fmt.Errorf("cannot start the fence: %w", err)
	}
	stop := context.AfterFunc(ctx, f.kill)
	err := f.awaitReady()
	if !stop() {
		err = context.Cause(ctx)
	} else if err != nil {
		err = fmt.Errorf("cannot start the fence: %w", err)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Listener accepts the connections made to GatewayAddr inside. It is nil
// without Spec.Gateway, and Close closes it.
func (f *Fence) Listener() net.Listener { return f.listener }

// Pid is the host's id for the first process, from which all others inside descend.
func (f *Fence) Pid() int { return f.first.Process.Pid }

// Policy describes the protection in force.
func (f *Fence) Policy() Policy { return Policy{Backend: Native} }

// Close returns when every process inside has ended. It is idempotent.
func (f *Fence) Close() error {
	f.closing.Do(func() {
		f.kill()
		release(f.control)
		if f.listener != nil {
			_ = f.listener.Close() // its server may have closed it already
		}
	})
	return nil
}

// kill ends the first process. The kernel lets us reap it only when the rest
// of its namespace has gone.
func (f *Fence) kill() {
	_ = f.first.Process.Kill()
	<-f.ended
}

func (f *Fence) launch(spec Spec) error {
	l, err := spec.layout()
	if err != nil {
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
	how, err := native(f.user, l, theirs)
	if err != nil {
		return err
	}
	defer release(how.opened...)
	plan, err := encodePlan(spec, how)
	if err != nil {
		return err
	}
	f.first = how.cmd
	f.first.Stderr = &f.log
	return explainStart(f.spawn(how.admit, plan))
}

// spawn starts the first process, which does nothing until it has its plan.
func (f *Fence) spawn(admit func(pid int) error, plan *bytes.Buffer) error {
	stdin, err := f.first.StdinPipe()
	if err != nil {
		return err
	}
	started := make(chan error)
	go f.parent(started)
	if err := <-started; err != nil {
		return err
	}
	if err := admit(f.first.Process.Pid); err != nil {
		f.kill()
		return err
	}
	go func() { _, _ = plan.WriteTo(stdin) }() // awaitReady hears of a failure
	return nil
}

func encodePlan(spec Spec, how *launch) (*bytes.Buffer, error) {
	program, err := filter(how.lent)
	if err != nil {
		return nil, err
	}
	plan := first.Plan{Layout: how.nodes, Become: how.become, Hostname: hostname, Filter: program}
	if spec.Gateway {
		plan.Port = gatewayPort
	}
	var encoded bytes.Buffer
	return &encoded, gob.NewEncoder(&encoded).Encode(plan)
}

// parent keeps its thread for as long as the first process lives, because the
// parent-death signal follows the thread that forked.
func (f *Fence) parent(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(f.ended)
	err := f.first.Start()
	started <- err
	if err == nil {
		_ = f.first.Wait() // lastWords reads the outcome
	}
}

func explainStart(err error) error {
	var errno unix.Errno
	if errors.As(err, &errno) && slices.Contains([]unix.Errno{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.ENOSYS}, errno) {
		return denied(os.DirFS("/"), err)
	}
	return err
}

func (f *Fence) awaitReady() error {
	var fds []int
	err := await(f.control, func(socket int) (err error) {
		fds, err = first.Receive(socket)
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
	f.kill()
	words := strings.TrimSpace(f.log.String())
	switch {
	case words == "":
		return fmt.Errorf("its first process is gone (%v)", f.first.ProcessState)
	case f.first.ProcessState.ExitCode() == first.ExitDenied:
		return denied(os.DirFS("/"), errors.New(words))
	}
	return errors.New(words)
}
