package shell

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// drainer is the connection to the process that reads what background processes write once this process has ended.
var drainer struct {
	sync.Mutex
	socket *os.File // nil if there is no such process
	stop   func()   // ends the process, and waits for it
	files  int      // how many of the files that it was given can still be written to
}

// drainerPIDs is how many process ids starting the drainer takes. Its threads take fewer, but how many differs from run to run.
const drainerPIDs = 10

// KeepReading has another process read f, and discard what it reads, from the moment that this process ends. f is a pipe or the
// master of a terminal. Without a reader, a server that an agent left for the tests would die of its next line of log.
// If that process cannot be started, as when the fence is full, f is simply closed with this process.
func KeepReading(f *os.File) {
	drainer.Lock()
	defer drainer.Unlock()
	drainer.files++
	if drainer.socket != nil && sendFile(drainer.socket, f) == nil {
		return
	}
	// There is no process yet, or a command has killed it.
	before := lastPID()
	if startDrainer() == nil {
		_ = sendFile(drainer.socket, f)
	}
	skipPIDsTo(before + drainerPIDs)
}

// doneReading says that every writer has closed a file that was given to [KeepReading]. After the last such file it ends the other
// process, since a fence has checkpoints only while nothing but its agent runs.
func doneReading() {
	drainer.Lock()
	defer drainer.Unlock()
	drainer.files--
	if drainer.files == 0 {
		stopDrainer()
	}
}

func stopDrainer() {
	if drainer.socket != nil {
		drainer.stop()
		_ = drainer.socket.Close()
		drainer.socket = nil
	}
}

// startDrainer starts the process, in place of any earlier one, and waits until it has started its threads.
func startDrainer() error {
	stopDrainer()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "drainer"), os.NewFile(uintptr(ends[1]), "drainer")
	// The new session keeps the process from being killed with the agent's process group.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{drainName}, Env: []string{"GOMAXPROCS=1"}, Dir: "/", Stdin: theirs,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return errors.Join(err, ours.Close())
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	drainer.socket = ours
	drainer.stop = func() {
		_ = cmd.Process.Kill() // This fails only if it has ended.
		<-ended
	}
	awaitReady(ends[0])
	return nil
}

// awaitReady waits for the drainer's one byte, but not for ever, since a command may have stopped the process.
func awaitReady(socket int) {
	const milliseconds = 1000
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}, milliseconds); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	_, _, _ = unix.Recvfrom(socket, make([]byte, 1), unix.MSG_DONTWAIT) // Left unread, it would make our exit look like an error.
}

func sendFile(socket, f *os.File) (err error) {
	conn, err := f.SyscallConn() // f.Fd would make f blocking, and its deadlines useless
	if err != nil {
		return err
	}
	// Control fails only if f has been closed, and then nothing is left to read.
	_ = conn.Control(func(fd uintptr) {
		err = unix.Sendmsg(int(socket.Fd()), []byte{0}, unix.UnixRights(int(fd)), nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	})
	return err
}

// drain is the role behind [KeepReading]. It collects files from the socket on its standard input until the sender has ended,
// and then reads each to its end.
func drain() {
	startThreads(3)
	_ = unix.Sendmsg(0, []byte{0}, nil, nil, unix.MSG_NOSIGNAL) // If the sender has ended, its files are still waiting.
	var files []*os.File
	rights := make([]byte, unix.CmsgSpace(4))
	for {
		n, size, _, _, err := unix.Recvmsg(0, make([]byte, 1), rights, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			break
		}
		messages, _ := unix.ParseSocketControlMessage(rights[:size])
		for _, m := range messages {
			fds, _ := unix.ParseUnixRights(&m)
			for _, fd := range fds {
				files = append(files, os.NewFile(uintptr(fd), "output"))
			}
		}
	}
	var readers sync.WaitGroup
	for _, f := range files {
		readers.Go(func() { _, _ = io.Copy(io.Discard, f) })
	}
	readers.Wait()
}
