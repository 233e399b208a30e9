//go:build linux && tools

package main

import (
	"database/sql"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// unplug gives the computer a network namespace of its own, with only a loopback device. It returns the ID of the thread
// that is in that namespace.
func (c *computer) unplug() (thread string) {
	calls, made := make(chan func()), make(chan error)
	var hold func()
	hold = func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with this goroutine
		if unix.Gettid() == os.Getpid() {
			go hold() // use another thread, since /proc shows the main thread's namespace as the whole process's
			select {}
		}
		thread = fmt.Sprint(unix.Gettid())
		made <- unix.Unshare(unix.CLONE_NEWNET)
		for f := range calls {
			f()
			made <- nil
		}
	}
	go hold()
	c.Cleanup(func() { close(calls) })
	c.must(<-made)
	c.inside = func(f func()) { calls <- f; c.must(<-made) }
	c.ip("link set lo up")
	return thread
}

func (c *computer) ip(line string, values ...string) { c.start("ip "+line, values...).exits(0) }

// A stall is a model call that the provider does not answer until resume is called.
type stall struct {
	*provider
	call   int64
	resume func()
}

// stallAt holds up the second call of the provider's nth trial, so that the trial is paid for in part when it stalls.
func (p *provider) stallAt(n int64) stall {
	resumed := make(chan struct{})
	s := stall{p, (n-1)*callsEach + 2, sync.OnceFunc(func() { close(resumed) })}
	p.before.Store(new(func(call int64) {
		if call == s.call {
			<-resumed
		}
	}))
	p.Cleanup(s.resume)
	return s
}

func (s stall) await() {
	s.Helper()
	s.until(fmt.Sprint("call ", s.call), func() bool { return s.calls.Load() >= s.call })
}

// finish resumes the trial, and waits until it has made its last call.
func (s stall) finish() {
	s.Helper()
	s.resume()
	s.until("a trial's last call", func() bool { return s.calls.Load() >= s.call+callsEach-2 })
}

func TestAClusterOutlivesAKillACutAndARestart(t *testing.T) {
	t.Parallel()
	const trials, line = 24, "cavesson run --harness none --harness %s --tasks tasks --model openai/m --reps 6 --share-replies=false "
	l := newLab(t)
	alone := l.builder("alone")
	alone.unplug()
	alone.start(line+"--out alone-run --base-url %s/v1", l.example("clip"), alone.provider(labScript).url).exits(0)

	hub := l.builder("hub")
	hub.unplug()
	hub.ip("link add name lan address 02:00:00:00:00:01 up type bridge")
	hub.ip("address add 192.0.2.1/24 dev lan")
	coordinate := func() *process {
		return hub.start(line+"--out run --listen :4222 --invite invite.json --worker-timeout 5s --resume", l.example("clip")).says("Copy invite.json")
	}
	first := coordinate()
	workers, stalls := map[string]*process{}, map[string]stall{}
	for i, name := range []string{"killed", "cut", "steady"} {
		c := l.builder(name)
		hub.ip("link add name %s up master lan type veth peer name wire netns %s", name, c.unplug())
		c.ip("address add %s/24 dev wire", fmt.Sprint("192.0.2.", 2+i))
		c.ip("link set wire up")
		stalls[name] = c.provider(labScript).stallAt(1)
		workers[name] = c.worker(stalls[name].provider, 1)
	}
	for _, s := range stalls {
		s.await()
	}

	// The worker that is cut off still has its provider, so it finishes a trial that it cannot deliver.
	workers["killed"].signal(syscall.SIGKILL)
	hub.ip("link set cut down")
	stalls["cut"].finish()
	first.says(`killed-\w+ has been silent`).says(`cut-\w+ has been silent`)
	// By its 16th trial, the third worker has been through all that was queued before the two that were lost.
	steady, cut := stalls["steady"].stallAt(16), stalls["cut"].stallAt(2)
	stalls["steady"].resume()
	steady.await()
	hub.ip("link set cut up")
	cut.await()

	// One trial ends while there is no coordinator, and one goes on under the next.
	first.signal(syscall.SIGKILL)
	cut.finish()
	second := coordinate().says(`steady-\w+ has joined`).says(`, by cut-`)
	steady.resume()
	second.exits(0)

	l.sameRuns("alone-run", "run")
	by, takenOver, reward := map[string]int{}, map[string]bool{}, 0.0
	for _, r := range l.results("run") {
		name, _, _ := strings.Cut(r.Worker, "-")
		by[name]++
		reward += *r.Reward
		takenOver[name] = takenOver[name] || r.Try == 2 && r.Paid.ModelCalls == callsEach
	}
	if by["cut"]+by["steady"] != trials || reward != trials/2 || !takenOver["cut"] || !takenOver["steady"] {
		t.Errorf("the trials are by %v, with a reward of %v; taken over, and paid for once: %v", by, reward, takenOver)
	}
	// Only the trials of the two lost workers ran twice.
	if calls := stalls["killed"].calls.Load() + cut.calls.Load() + steady.calls.Load(); calls != (trials+1)*callsEach+2 {
		t.Errorf("the providers had %d calls", calls)
	}
	db, err := sql.Open("sqlite", l.path("run/ledger.db"))
	l.must(err)
	defer func() { _ = db.Close() }()
	const query = "SELECT count(reward), count(DISTINCT iif(reward IS NULL, NULL, harness || task || rep)), sum(model_calls) FROM trials"
	var rows, distinct, paid int
	l.must(db.QueryRow(query).Scan(&rows, &distinct, &paid))
	if lost := paid - trials*callsEach; rows != trials || distinct != trials || lost < 0 || lost > callsEach+2 {
		t.Errorf("the ledger has %d rewards for %d trials, and %d calls", rows, distinct, paid)
	}
	t.Logf("the trials are by %v; the ledger has %d calls", by, paid)
}

func TestASuspendedCoordinatorKeepsItsWorkers(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hub := l.computer("hub").start("cavesson run --harness none --tasks tasks/even --model openai/m --skip-task-check --out run "+
		"--invite invite.json --worker-timeout 5s --listen %s", l.freeAddress()).says("Copy invite.json")
	c := l.computer("worker")
	held := c.provider(labScript).stallAt(1)
	worker := c.worker(held.provider, 1)
	held.await()

	// As on a laptop that wakes, the coordinator runs again before it has heard from its worker.
	l.must(hub.cmd.Process.Signal(syscall.SIGSTOP))
	l.must(worker.cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(7 * time.Second)
	l.must(hub.cmd.Process.Signal(syscall.SIGCONT))
	time.Sleep(200 * time.Millisecond)
	l.must(worker.cmd.Process.Signal(syscall.SIGCONT))
	held.resume()

	hub.exits(0).says("graded 1")
	if said := hub.stderr.String(); strings.Contains(said, "has been silent") {
		t.Errorf("it gave up on its worker, whose trials would go to others: %s", said)
	}
	if calls := held.calls.Load(); calls != callsEach {
		t.Errorf("the provider had %d calls, want %d", calls, callsEach)
	}
}
