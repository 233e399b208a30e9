package image

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runGroup runs a command in its own process group, which is stopped when cmd's context ends. cmd is also stopped if this process dies.
func runGroup(cmd *exec.Cmd) error {
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends, so that thread must be kept
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd.Run()
}
