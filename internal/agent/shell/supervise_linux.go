package shell

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	// grace is the time between SIGTERM and SIGKILL, in which a command that timed out can clean up and bash save its state.
	grace = 2 * time.Second
	// linger is how long output is still taken after a command has ended, such as that of a process substitution.
	linger = 50 * time.Millisecond
	// slowCommand is how long a command runs before its pipe is made to outlive this process, which the episode's end may kill
	// in mid-command. Most commands end sooner, and so cost no extra process. It is not a round figure, so that the extra
	// process does not race for a process id with whatever follows `sleep 1`.
	slowCommand = 750 * time.Millisecond
)

// supervise runs cmd, which must start a new session, until it ends or times out. Time for which the machine is
// suspended, or the command waits for a processor, does not count. Standard error goes to out too, unless cmd has one.
func supervise(cmd *exec.Cmd, out io.Writer, timeout time.Duration) (code int, timedOut bool, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, false, err
	}
	finish := collect(r, out)
	defer finish()
	cmd.Stdout = w
	if cmd.Stderr == nil {
		cmd.Stderr = w
	}
	done, err := startForeground(cmd)
	_ = w.Close()
	if err != nil {
		return 0, false, err
	}
	defer done()
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit status is read from cmd.ProcessState below
		close(ended)
	}()
	watching, stop := context.WithCancel(context.Background())
	defer stop()
	limited, cancel := limit.WithStretchedTimeout(watching, timeout, nil, limit.WatchSession(watching, cmd.Process.Pid))
	defer cancel()
	select {
	case <-ended:
	case <-limited.Done():
		timedOut = true
		signalSession(cmd.Process.Pid, unix.SIGTERM)
		select {
		case <-ended:
		case <-time.After(grace):
		}
		signalSession(cmd.Process.Pid, unix.SIGKILL)
		<-ended
	}
	return ExitCode(cmd.ProcessState), timedOut, nil
}

// ExitCode returns a process's status as a shell reports it: 128 plus the signal's number, if a signal killed it.
func ExitCode(p *os.ProcessState) int {
	if status, ok := p.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.ExitCode()
}

// signalSession signals every process of a session, including the process groups that programs such as timeout make for
// themselves. It ignores errors, which come from processes that have just ended.
func signalSession(leader int, signal unix.Signal) {
	_ = unix.Kill(-leader, signal)
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		session, _ := unix.Getsid(pid)
		group, _ := unix.Getpgid(pid)
		if session == leader && group != leader {
			_ = unix.Kill(pid, signal)
		}
	}
}

// collect copies the pipe r to out until finish is called. Background processes may hold the pipe open for ever, so finish copies
// what is already buffered, and later output is read and discarded, so that those processes neither block nor get SIGPIPE.
func collect(r *os.File, out io.Writer) (finish func()) {
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, r)
		copied <- err
	}()
	keep := sync.OnceFunc(func() { KeepReading(r) })
	slow := time.AfterFunc(slowCommand, keep)
	return func() {
		wasSlow := !slow.Stop()
		_ = r.SetReadDeadline(time.Now().Add(linger))
		if err := <-copied; err == nil { // every process has closed the pipe
			if wasSlow {
				keep() // This waits for the timer's call.
				doneReading()
			}
			_ = r.Close()
			return
		}
		keep()
		_ = r.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(out, r, pending(r))
		go func() {
			_, _ = io.Copy(io.Discard, r)
			doneReading()
			_ = r.Close()
		}()
	}
}

// pending returns how many bytes wait in a pipe.
func pending(r *os.File) int64 {
	var n int
	if conn, err := r.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}
