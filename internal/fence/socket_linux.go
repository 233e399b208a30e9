package fence

import (
	"cmp"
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
		return err != unix.EAGAIN
	})
	return cmp.Or(waitErr, err)
}

// release closes files that hold no unwritten data. Any may be nil or closed.
func release(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
