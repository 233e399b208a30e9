package firstprocess

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"sync"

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
	// Polled, a job costs no thread, and closing it interrupts its reader.
	_ = unix.SetNonblock(fds[0], true)
	return &job{conn: os.NewFile(uintptr(fds[0]), "job"), streams: fds[1:], result: make(chan Result, 1)}
}

// server runs commands and reaps every process in the fence.
type server struct {
	jobs   chan *job
	forked chan struct{} // wakes a reaper that has run out of children

	mu      sync.Mutex
	running map[int]*job // by pid
}

// serve forks commands on the calling thread, for ever.
func serve() {
	s := &server{jobs: make(chan *job), forked: make(chan struct{}, 1), running: map[int]*job{}}
	go s.accept()
	go s.reap()
	for j := range s.jobs {
		s.start(j)
	}
}

// accept ends the process when the launcher has gone, even if that happened
// before we started.
func (s *server) accept() {
	for {
		fds, err := Receive(ControlFD)
		switch {
		case errors.Is(err, io.EOF):
			exit(nil)
		case err != nil:
			exit(during("read the control socket", err))
		case len(fds) != maxRights: // we are out of descriptors, which the launcher will notice
			closeAll(fds...)
		default:
			go s.handle(newJob(fds))
		}
	}
}

func (s *server) handle(j *job) {
	defer func() { _ = j.conn.Close() }()
	if err := gob.NewDecoder(j.conn).Decode(&j.Request); err != nil {
		closeAll(j.streams...)
		return
	}
	s.jobs <- j
	_ = gob.NewEncoder(j.conn).Encode(<-j.result) // fails only if nobody waits for it
}

// start holds the lock across the fork, so that the reaper knows even the
// shortest command.
func (s *server) start(j *job) {
	defer closeAll(j.streams...)
	if j.Join {
		j.result <- join(j.streams)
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

func join(tasks []int) Result {
	for _, fd := range tasks {
		if _, err := unix.Write(fd, []byte("0")); err != nil {
			return *failed(exitCannotRun, "join a cgroup: %v", err)
		}
	}
	return Result{}
}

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
			s.finish(pid, status.ExitStatus())
		case err == nil && status.Signaled():
			s.finish(pid, 128+int(status.Signal()))
		}
	}
}

func (s *server) finish(pid, exit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j, ok := s.running[pid]; ok {
		delete(s.running, pid)
		j.result <- Result{Exit: exit}
	}
}
