package shell

import (
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"
)

// foreground is the command that this process is waiting for.
var foreground struct {
	sync.Mutex
	session int // 0 if there is none
}

// startForeground starts cmd, which must start a new session, so that [Abort] can kill it. Call done when it has ended.
func startForeground(cmd *exec.Cmd) (done func(), err error) {
	foreground.Lock()
	defer foreground.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	foreground.session = cmd.Process.Pid
	return func() {
		foreground.Lock()
		defer foreground.Unlock()
		foreground.session = 0
	}, nil
}

// Abort kills the command that is running, with all its processes, and lets no other start. What earlier commands left in the
// background goes on. The caller must then exit.
func Abort() {
	foreground.Lock() // never unlocked
	if foreground.session != 0 {
		signalSession(foreground.session, unix.SIGKILL)
	}
}
