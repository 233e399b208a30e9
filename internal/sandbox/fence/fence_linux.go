package fence

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// Fence is a running sandbox. It is safe for concurrent use.
type Fence struct {
	*running
	forTests     bool // this is the side that [Fence.Tests] returns
	policy       Policy
	account      *User // the default user of commands; nil without an image
	interception interception
}

// running is what a fence's sides share.
type running struct {
	backend  backend
	user     user
	dir      string   // the default working folder of commands
	control  *os.File // our end of the socket to the first process
	listener net.Listener

	sides          []*Fence // the usual one, and then that of the tests if there is one
	writableMounts []string
	places         []Place     // see [Fence.Places]
	mountPoints    []string    // where the inputs and the folders in memory are
	proc           *os.File    // the fence's /proc; nil if it has one side
	usualMounts    os.FileInfo // the mount namespace of the usual side

	secondUser atomic.Pointer[string] // see [Policy.SecondUser]
	usedIPC    atomic.Bool            // a command has made one of the ipcCalls
	links      atomic.Int64           // see [Fence.HardLinks]

	closing     sync.Once
	closeCalled atomic.Bool
	killed      atomic.Bool // the first process was killed from outside

	child  *exec.Cmd                  // the first process, or the bubblewrap that runs it
	first  atomic.Pointer[os.Process] // the fence's first process; nil until its first message has given us its pid
	pid    int
	ended  chan struct{} // closed once child has been waited for
	stderr bytes.Buffer  // child's standard error; read it only after ended is closed
}

// Listener accepts the connections made to GatewayAddr inside the fence. It is nil without Spec.Gateway, and Close closes it.
func (f *Fence) Listener() net.Listener { return f.listener }

// Pid returns the host's process id for the fence's first process, from which all others inside descend.
func (f *Fence) Pid() int { return f.pid }

// Policy describes the protection in force.
func (f *Fence) Policy() Policy {
	p := f.policy
	if call := f.secondUser.Load(); call != nil {
		p.SecondUser = *call
	}
	return p
}

// Killed reports whether a call to Run has failed with ErrKilled.
func (f *Fence) Killed() bool { return f.killed.Load() }

// Close kills every process inside, and returns once all have ended. It is idempotent.
func (f *Fence) Close() error {
	f.closing.Do(func() {
		f.closeCalled.Store(true)
		f.kill()
		closeFiles(f.control)
		for _, side := range f.sides {
			if hub := side.interception.hub; hub != nil {
				hub.Close()
			}
		}
		closeFiles(f.proc)
		if p := f.first.Swap(nil); p != nil && p != f.child.Process {
			_ = p.Release()
		}
		if f.listener != nil {
			_ = f.listener.Close() // Ignore the error: the server that uses the listener may have closed it already.
		}
	})
	return nil
}

// kill ends the fence's first process and waits for it, and so for the whole fence: the kernel lets it be reaped only once every
// other process in its namespace has gone, and bubblewrap waits for it in turn.
func (f *Fence) kill() {
	select {
	case <-f.ended:
		return
	default:
	}
	if p := f.first.Load(); p != nil {
		_ = p.Kill()
	} else { // No command has run yet, so the child's process group holds the whole fence.
		_ = unix.Kill(-f.child.Process.Pid, unix.SIGKILL)
	}
	<-f.ended
}

// exitReason makes sure that the first process has ended, and returns an error that says why it did.
func (f *Fence) exitReason() error {
	// Wait up to a second before killing the first process, to keep its own exit status: its sockets close just before it exits.
	select {
	case <-f.ended:
	case <-time.After(time.Second):
	}
	f.kill()
	message := strings.TrimSpace(f.stderr.String())
	switch {
	case message == "" && !f.closeCalled.Load():
		f.killed.Store(true)
		return fmt.Errorf("%w (%v)", ErrKilled, f.child.ProcessState)
	case message == "":
		return fmt.Errorf("its first process is gone (%v)", f.child.ProcessState)
	case f.child.ProcessState.ExitCode() == firstprocess.ExitDenied, f.backend.wasDenied(message):
		return denied(os.DirFS("/"), errors.New(message))
	}
	return errors.New(message)
}
