package image

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runGroup runs a command that ends with its context, with its process group, or with this process.
func runGroup(cmd *exec.Cmd) error {
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd.Run()
}
