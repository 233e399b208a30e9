package fence

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// output carries one pipe to a writer.
type output struct {
	pipe *os.File
	done chan error // says that the writer will not be used again
}

// pump takes a read deadline as the news that the command has exited. It then
// goes on reading, so that background processes neither block nor get SIGPIPE.
func (o *output) pump(w io.Writer) {
	defer release(o.pipe)
	// The wrappers hide ReadFrom and WriteTo, which could read ahead.
	_, err := io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{o.pipe})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = o.drain(w)
	}
	o.done <- err
	if err == nil {
		_, _ = io.Copy(io.Discard, o.pipe)
	}
}

// drain writes what the pipe holds now, however fast it is being refilled.
func (o *output) drain(w io.Writer) error {
	if err := o.pipe.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	var rest []byte
	err := await(o.pipe, func(fd int) error {
		n, err := unix.IoctlGetInt(fd, unix.TIOCINQ)
		if err != nil || n == 0 {
			return err
		}
		rest = make([]byte, n)
		n, _ = unix.Read(fd, rest) // fails only if a process inside took the bytes first
		rest = rest[:max(n, 0)]
		return nil
	})
	if err == nil && len(rest) > 0 {
		_, err = w.Write(rest)
	}
	return err
}
