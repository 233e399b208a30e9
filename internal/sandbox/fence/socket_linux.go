package fence

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketPair returns a polled end for us and a blocking one for the fence.
func socketPair(kind int) (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return polled(fds[0]), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// polled wraps fd so that deadlines and Close interrupt it.
func polled(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // cannot fail on a descriptor that we just made
	return os.NewFile(uintptr(fd), "fence")
}

// await calls read whenever f is readable, until it does not say EAGAIN.
func await(f *os.File, read func(fd int) error) error {
	return retry(f, syscall.RawConn.Read, read)
}

// offer is await for writing.
func offer(f *os.File, write func(fd int) error) error {
	return retry(f, syscall.RawConn.Write, write)
}

func retry(f *os.File, when func(syscall.RawConn, func(uintptr) bool) error, do func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := when(conn, func(fd uintptr) bool {
		err = do(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// nameSenders has the kernel say, or stop saying, who sent each message to f.
func nameSenders(f *os.File, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return offer(f, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, value) })
}

// nextSender waits for a message, leaves it unread, and returns its sender's pid.
func nextSender(f *os.File) (pid int, err error) {
	oob := make([]byte, unix.CmsgSpace(unix.SizeofUcred)) // no room for descriptors
	var n, size int
	err = await(f, func(fd int) (err error) {
		n, size, _, _, err = unix.Recvmsg(fd, make([]byte, 1), oob, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
		return err
	})
	messages, _ := unix.ParseSocketControlMessage(oob[:size])
	if err != nil || n == 0 || len(messages) == 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil || sender.Pid <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return int(sender.Pid), nil
}

// release closes files that hold no unwritten data. Any may be nil or closed.
func release(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
