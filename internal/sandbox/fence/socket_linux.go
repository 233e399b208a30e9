package fence

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketPair returns a non-blocking end for us, and a blocking one for the fence.
func socketPair(kind int) (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return polled(fds[0]), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// polled wraps fd so that deadlines and Close interrupt it.
func polled(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // This cannot fail on a descriptor that we have just made.
	return os.NewFile(uintptr(fd), "fence")
}

// whenReadable calls read each time that f is readable, until it returns something other than EAGAIN.
func whenReadable(f *os.File, read func(fd int) error) error {
	return retry(f, syscall.RawConn.Read, read)
}

// whenWritable calls write each time that f is writable, until it returns something other than EAGAIN.
func whenWritable(f *os.File, write func(fd int) error) error {
	return retry(f, syscall.RawConn.Write, write)
}

func retry(f *os.File, when func(syscall.RawConn, func(uintptr) bool) error, do func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var doErr error
	err = when(conn, func(fd uintptr) bool {
		doErr = do(int(fd))
		return !errors.Is(doErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return doErr
}

// passCredentials sets whether the kernel attaches the sender's credentials to each message that f receives.
func passCredentials(f *os.File, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return whenWritable(f, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, value) })
}

// peekSender waits for a message on f, leaves it unread, and returns its sender's pid. It needs passCredentials.
func peekSender(f *os.File) (pid int, err error) {
	oob := make([]byte, unix.CmsgSpace(unix.SizeofUcred)) // It has no room for descriptors, so none is received yet.
	var n, size int
	err = whenReadable(f, func(fd int) (err error) {
		n, size, _, _, err = unix.Recvmsg(fd, make([]byte, 1), oob, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if err != nil {
		return 0, err
	}
	messages, _ := unix.ParseSocketControlMessage(oob[:size])
	if n == 0 || len(messages) == 0 {
		return 0, io.EOF
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil || sender.Pid <= 0 {
		return 0, io.EOF
	}
	return int(sender.Pid), nil
}

// closeFiles closes files that hold no unwritten data. Any may be nil or closed.
func closeFiles(all ...*os.File) {
	for _, f := range all {
		_ = f.Close()
	}
}
