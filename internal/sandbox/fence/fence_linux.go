package fence

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Fence is a running sandbox. It is safe for concurrent use.
type Fence struct {
	dir      string
	env      []string // between Env and a command's own
	user     user
	control  *os.File
	listener net.Listener
	closing  sync.Once
	shut     atomic.Bool // by Close
	killed   atomic.Bool // from outside

	policy Policy
	pid    int

	child *exec.Cmd                  // the first process, or the bubblewrap around it
	first atomic.Pointer[os.Process] // set once it is known
	ended chan struct{}              // closed once child has been waited for
	log   bytes.Buffer               // child's standard error; read it only after ended
}

// Listener accepts the connections made to GatewayAddr inside. It is nil
// without Spec.Gateway, and Close closes it.
func (f *Fence) Listener() net.Listener { return f.listener }

// Pid is the host's id for the first process, from which all others inside descend.
func (f *Fence) Pid() int { return f.pid }

// Policy describes the protection in force.
func (f *Fence) Policy() Policy { return f.policy }

// Killed reports whether a command has found the fence ended with ErrKilled.
func (f *Fence) Killed() bool { return f.killed.Load() }

// Close returns when every process inside has ended. It is idempotent.
func (f *Fence) Close() error {
	f.closing.Do(func() {
		f.shut.Store(true)
		f.kill()
		release(f.control)
		if p := f.first.Swap(nil); p != nil && p != f.child.Process {
			_ = p.Release()
		}
		if f.listener != nil {
			_ = f.listener.Close() // its server may have closed it already
		}
	})
	return nil
}

// kill ends the first process. The kernel lets it be reaped only when the rest
// of its namespace has gone, and bubblewrap waits for that.
func (f *Fence) kill() {
	select {
	case <-f.ended:
		return
	default:
	}
	if p := f.first.Load(); p != nil {
		_ = p.Kill()
	} else { // no command has run, so the group is all that there is
		_ = unix.Kill(-f.child.Process.Pid, unix.SIGKILL)
	}
	<-f.ended
}
