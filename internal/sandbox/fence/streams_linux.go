package fence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// streams connects one command to its caller. Files go through pipes too: a
// command could reopen a file's descriptor with more rights than it was given.
type streams struct {
	user    user
	fds     [3]int     // the command's ends
	opened  []*os.File // those of them that we must close
	input   *os.File
	readErr chan error
	outputs []*output
}

func openStreams(c Command, u user) (*streams, error) {
	s := &streams{user: u, readErr: make(chan error, 1)}
	var err error
	if s.fds[0], err = s.reader(c.Stdin); err == nil {
		s.fds[1], err = s.writer(c.Stdout)
	}
	s.fds[2] = s.fds[1]
	if err == nil && !same(c.Stdout, c.Stderr) {
		s.fds[2], err = s.writer(c.Stderr)
	}
	if err != nil {
		return nil, errors.Join(err, s.finish())
	}
	return s, nil
}

// same is == without the panic on types that cannot be compared.
func same(a, b io.Writer) bool {
	return (a == nil || reflect.ValueOf(a).Comparable()) && a == b
}

func (s *streams) reader(r io.Reader) (int, error) {
	if r == nil {
		return s.null()
	}
	if fd, ok := terminal(r); ok {
		return fd, nil
	}
	ends, err := s.pipe()
	if err != nil {
		return 0, err
	}
	s.input = polled(ends[1])
	go s.feed(r)
	return s.keep(ends[0]), nil
}

func (s *streams) feed(r io.Reader) {
	defer release(s.input)
	_, err := io.Copy(struct{ io.Writer }{s.input}, r)
	// A command need not read all of its input.
	if err != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, os.ErrClosed) {
		s.readErr <- fmt.Errorf("cannot read the command's input: %w", err)
	}
}

func (s *streams) writer(w io.Writer) (int, error) {
	if w == nil {
		return s.null()
	}
	if fd, ok := terminal(w); ok {
		return fd, nil
	}
	ends, err := s.pipe()
	if err != nil {
		return 0, err
	}
	o := &output{pipe: polled(ends[0]), done: make(chan error, 1)}
	s.outputs = append(s.outputs, o)
	go o.pump(w)
	return s.keep(ends[1]), nil
}

func (s *streams) null() (int, error) {
	fd, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	return s.keep(fd), nil
}

// pipe belongs to the fence's user, who could not otherwise open /dev/stderr.
func (s *streams) pipe() (ends [2]int, err error) {
	if err = unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil || !s.user.spare {
		return ends, err
	}
	if err = unix.Fchown(ends[0], s.user.uid, s.user.gid); err != nil {
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
	}
	return ends, err
}

func (s *streams) keep(fd int) int {
	s.opened = append(s.opened, os.NewFile(uintptr(fd), "stream"))
	return fd
}

func terminal(stream any) (fd int, ok bool) {
	f, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	if conn, err := f.SyscallConn(); err == nil { // Fd would make f blocking
		_ = conn.Control(func(raw uintptr) { fd, ok = int(raw), term.IsTerminal(int(raw)) })
	}
	return fd, ok
}

// finish returns when the output so far is written and no more will be.
func (s *streams) finish() (err error) {
	select {
	case err = <-s.readErr:
	default:
	}
	release(s.opened...)
	release(s.input)
	for _, o := range s.outputs {
		_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // fails only if the pump has ended
		if writeErr := <-o.done; writeErr != nil {
			err = errors.Join(err, fmt.Errorf("cannot write the command's output: %w", writeErr))
		}
	}
	return err
}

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
