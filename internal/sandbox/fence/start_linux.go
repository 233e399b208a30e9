package fence

import (
	"context"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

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
