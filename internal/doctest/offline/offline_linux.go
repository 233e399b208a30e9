// Package offline keeps a package's tests from reaching any other host.
package offline

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const raiseName = "raise-loopback"

// Rerun runs a copy of this process, with more variables, whose network is a loopback of its own.
func Rerun(env ...string) error {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{raiseName}, os.Args...), Env: append(os.Environ(), env...),
		Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET},
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	return cmd.Run()
}

// This must run in init, which stays on one thread, because capabilities belong to a thread.
func init() {
	if os.Args[0] != raiseName {
		return
	}
	err := raiseLoopback()
	if err == nil {
		err = unix.Exec("/proc/self/exe", os.Args[1:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, "entering an empty network namespace:", err)
	os.Exit(1)
}

// raiseLoopback brings the loopback interface up, and then drops the capability to do so, so that cavesson starts as it would for a user.
func raiseLoopback() error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
}
