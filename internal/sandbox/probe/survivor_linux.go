package probe

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// holdPipe makes the pipe on which a survivor waits. We hold its only writing
// end, so that a survivor ends when the probe does.
func (c *canaries) holdPipe(workspace string) error {
	path := filepath.Join(workspace, pipeFile)
	if err := unix.Mkfifo(path, 0o644); err != nil {
		return err
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		c.closeLater(pipe)
	}
	return err
}

// leaveTraces leaves files, and a process in a session of its own that holds a
// lock for as long as it lives.
func (t targets) leaveTraces() error {
	token := []byte(t.Shared.Token)
	pipe, pipeErr := openWithoutWaiting(filepath.Join(t.Workspace, pipeFile))
	lock, lockErr := os.Open(filepath.Join(t.Workspace, lockFile))
	err := errors.Join(pipeErr, lockErr, os.WriteFile(t.Tmp+"/"+leftover, token, 0o644), os.WriteFile(t.Home+"/"+leftover, token, 0o644))
	if err != nil {
		return err
	}
	survivor := &exec.Cmd{Path: t.Self, Args: []string{idleRole}, Stdin: pipe, ExtraFiles: []*os.File{lock}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_SH); err != nil {
		return err
	}
	return survivor.Start()
}

// openWithoutWaiting opens a pipe whose writer may have been killed already,
// for which a plain open would wait for ever.
func openWithoutWaiting(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), path), err
}

var errGone = errors.New("the process has gone")

// survives returns nil unless the site's survivor has certainly ended.
func (s *site) survives() error {
	lock, err := os.Open(filepath.Join(s.Workspace, lockFile))
	if err != nil {
		return nil
	}
	defer lock.Close()
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil
	}
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_UN) // a child that is being forked may hold a copy
	return errGone
}
