package firstprocess

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// job is one command, from its request to its result.
type job struct {
	Request
	conn    *os.File
	streams []int
	result  chan Result
}

func newJob(fds []int) *job {
	// Make the socket non-blocking, so that reading it ties up no thread and closing it interrupts the read.
	_ = unix.SetNonblock(fds[0], true)
	return &job{conn: os.NewFile(uintptr(fds[0]), "job"), streams: fds[1:], result: make(chan Result, 1)}
}

// server runs commands and reaps every process in the fence.
type server struct {
	jobs          chan *job
	onTestsThread chan<- func() // nil if the fence has no such thread
	forked        chan struct{} // wakes reap, which waits here while there are no child processes

	mu      sync.Mutex
	running map[int]*job // the running commands, by pid
}

// serve forks commands on the calling thread, for ever.
func serve(onTestsThread chan<- func()) {
	s := &server{jobs: make(chan *job), onTestsThread: onTestsThread, forked: make(chan struct{}, 1), running: map[int]*job{}}
	go s.accept()
	go s.reap()
	for j := range s.jobs {
		s.start(j)
	}
}

// accept receives commands from the control socket, and exits the process as soon as it finds the socket's other end closed.
func (s *server) accept() {
	for {
		fds, err := Receive(ControlFD)
		switch {
		case errors.Is(err, io.EOF):
			exit(nil)
		case err != nil:
			exit(during("read the control socket", err))
		case len(fds) != maxRights: // We have run out of descriptors, so drop the command. The sender sees its socket close.
			closeAll(fds...)
		default:
			go s.handle(newJob(fds))
		}
	}
}

func (s *server) handle(j *job) {
	defer j.conn.Close()
	if err := gob.NewDecoder(j.conn).Decode(&j.Request); err != nil {
		closeAll(j.streams...)
		return
	}
	switch {
	case j.Chore != nil && j.Chore.Kind == Transfer:
		j.result <- resultOf(transfer(j.streams, j.Chore.Bytes))
	case j.Chore != nil:
		closeAll(j.streams...)
		j.result <- doChore(*j.Chore)
	case j.Rebuild != "":
		closeAll(j.streams...)
		j.result <- resultOf(makeMovable(j.Rebuild))
	case j.ForTests:
		s.onTestsThread <- func() { s.start(j) }
	default:
		s.jobs <- j
	}
	_ = gob.NewEncoder(j.conn).Encode(<-j.result) // This fails only if the sender no longer waits for the result.
}

// start forks a job's command. It holds the lock across the fork, so that reap finds the job even if the command exits at once.
func (s *server) start(j *job) {
	defer closeAll(j.streams...)
	if j.Join {
		j.result <- join(j.streams)
		return
	}
	if j.Intercept != nil {
		j.result <- resultOf(intercept(j.Intercept, j.streams[0]))
		return
	}
	if j.Socket != nil {
		j.result <- resultOf(j.Socket.send(j.streams[0]))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, failure := spawn(j.Request, j.streams)
	if failure != nil {
		j.result <- *failure
		return
	}
	s.running[pid] = j
	go s.killOnHangUp(pid, j)
	select {
	case s.forked <- struct{}{}:
	default:
	}
}

// join moves the calling thread into the cgroups whose `tasks` files are given.
func join(tasks []int) Result {
	for _, fd := range tasks {
		if _, err := unix.Write(fd, []byte("0")); err != nil {
			return *failed(exitCannotRun, "join a cgroup: %v", err)
		}
	}
	return Result{}
}

// killOnHangUp kills a command's process group if the other end of the job's socket is closed while the command is running.
func (s *server) killOnHangUp(pid int, j *job) {
	_, _ = j.conn.Read(make([]byte, 1))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[pid] == j {
		_ = unix.Kill(-pid, unix.SIGKILL)
	}
}

func (s *server) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			<-s.forked
		case err == nil && status.Exited():
			s.finish(pid, Result{Exit: status.ExitStatus()})
		case err == nil && status.Signaled():
			s.finish(pid, Result{Exit: 128 + int(status.Signal()), Signal: int(status.Signal())})
		}
	}
}

func (s *server) finish(pid int, result Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j, ok := s.running[pid]; ok {
		delete(s.running, pid)
		j.result <- result
	}
}

// The shell's statuses for a command that did not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// spawn starts a command in a session of its own, or says why it cannot.
func spawn(r Request, streams []int) (pid int, failure *Result) {
	if err := unix.Access(r.Dir+"/.", unix.X_OK); err != nil {
		return 0, failed(exitCannotRun, "%s: cannot enter %s inside the fence: %v", r.Program, r.Dir, err)
	}
	path := find(r)
	if path == "" {
		return 0, failed(exitNotFound, "%s: not found inside the fence, which holds only the system folders and named inputs", r.Program)
	}
	pid, err := forkAs(r, path, &syscall.ProcAttr{
		Dir:   r.Dir,
		Env:   r.Env,
		Files: []uintptr{uintptr(streams[0]), uintptr(streams[1]), uintptr(streams[2])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if errors.Is(err, unix.ENOENT) {
		return 0, failed(exitNotFound, "%s: its interpreter or loader is not found inside the fence", r.Program)
	}
	if err != nil {
		return 0, failed(exitCannotRun, "%s: cannot be run: %v", r.Program, err)
	}
	return pid, nil
}

func failed(exit int, format string, args ...any) *Result {
	return &Result{Exit: exit, Message: fmt.Sprintf(format, args...)}
}

// find returns the path at which to run the request's program. If no candidate is executable it returns one that exists, so
// that the attempt to run it gives the reason. If none exists it returns "".
func find(r Request) (found string) {
	for _, path := range candidates(r) {
		if !filepath.IsAbs(path) {
			path = r.Dir + "/" + path
		}
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil {
			continue
		}
		if st.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(path, unix.X_OK) == nil {
			return path
		}
		found = path
	}
	return found
}

// candidates lists the paths at which the program may be, according to the command's own PATH.
func candidates(r Request) (paths []string) {
	if strings.Contains(r.Program, "/") {
		return []string{r.Program}
	}
	for _, entry := range r.Env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			for _, dir := range filepath.SplitList(list) {
				paths = append(paths, filepath.Join(dir, r.Program))
			}
		}
	}
	return paths
}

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

// Receive returns the descriptors of the next message, or io.EOF if the other side has gone.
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
