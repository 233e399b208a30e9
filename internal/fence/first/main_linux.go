package first

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func init() {
	if len(os.Args) != 1 {
		return
	}
	switch os.Args[0] {
	case Name:
		exit(run())
	case IdleName:
		_, err := io.Copy(io.Discard, os.Stdin)
		exit(err)
	}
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

// run returns only if the fence could not be built.
func run() error {
	if os.Getpid() != 1 {
		return errors.New(Name + " is internal to cavesson; use `cavesson fence`")
	}
	// Capabilities and seccomp belong to a thread. This one gives up its
	// privileges and then forks every command.
	runtime.LockOSThread()

	var plan Plan
	if err := gob.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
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

// prepare builds the fence and returns the listener, if the plan has one.
func prepare(plan Plan) (listener []int, err error) {
	if err := become(plan.Become); err != nil {
		return nil, deniedError{during("give up root", err)}
	}
	if err := protect(); err != nil {
		return nil, err
	}
	if err := build(plan.Layout); err != nil {
		return nil, err
	}
	if err := network(plan.Hostname); err != nil {
		return nil, deniedError{err}
	}
	if plan.Port != 0 {
		fd, err := listen(plan.Port)
		if err != nil {
			return nil, fmt.Errorf("listen on port %d: %w", plan.Port, err)
		}
		listener = []int{fd}
	}
	return listener, confine(plan.Filter)
}

// during names the step at which err, if any, happened.
func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}
