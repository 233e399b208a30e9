package firstprocess

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// maxRights is the most descriptors that a message carries: a command's socket and its three streams.
const maxRights = 4

// Send passes descriptors over a control socket.
func Send(socket int, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for {
		if err := unix.Sendmsg(socket, []byte{0}, rights, nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Receive returns the descriptors of the next message, or io.EOF if the other
// side has gone.
func Receive(socket int) ([]int, error) {
	rights := make([]byte, unix.CmsgSpace(4*maxRights))
	for {
		n, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, io.EOF
		}
		messages, err := unix.ParseSocketControlMessage(rights[:size])
		if err != nil || len(messages) == 0 {
			return nil, err
		}
		return unix.ParseUnixRights(&messages[0])
	}
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
