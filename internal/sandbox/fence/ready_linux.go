package fence

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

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
