package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

const (
	simulateVar                       = "CAVESSON_TEST_SIMULATE"
	simulatedSlots, simulatedLogBytes = 4, 100 << 10
)

// BenchmarkCoordinator runs the coordinator and its server in this process, and all the workers and graders in a child process.
func BenchmarkCoordinator(b *testing.B) {
	if child := os.Getenv(simulateVar); child != "" {
		simulate(b, must(strconv.Atoi(child)), os.Getenv(simulateVar+"_INVITE"))
	}
	for _, workers := range []int{100, 1000} {
		b.Run(fmt.Sprint(workers, "-workers"), func(b *testing.B) {
			r := newRig(b).withGraders()
			r.config.Timeout = 2 * time.Minute
			for i := range 100 {
				r.task(fmt.Sprint(i), "Work.", wantsDone)
			}
			r.open().Reps = max(30, workers/20)
			child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=Coordinator")
			child.Env = append(os.Environ(), fmt.Sprint(simulateVar, "=", workers), simulateVar+"_INVITE="+r.config.Invites[RoleWorker], "TMPDIR="+b.TempDir())
			child.Stderr = os.Stderr
			r.check(child.Start())
			defer func() { _, _ = child.Process.Kill(), child.Wait() }()
			waitUntil(b, func() bool { return r.c.Slots() == workers*simulatedSlots })
			before := cpuTime()
			time.Sleep(5 * time.Second)
			idle, begun := cpuTime(), time.Now()
			got, summary := r.run()
			took := time.Since(begun)
			if len(got) != 100*r.Reps || summary.Harnesses[0].Errors != 0 || summary.Paid.ModelCalls != 10*len(got) {
				b.Fatalf("%d results: %+v", len(got), summary)
			}
			b.ReportMetric(float64(len(got))/took.Seconds(), "trials/s")
			var usage syscall.Rusage
			r.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			b.ReportMetric((cpuTime()-idle).Seconds()*1000/float64(len(got)), "cpu-ms/trial")
			b.ReportMetric((idle-before).Seconds()/5, "idle-cores")
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// simulate runs workers that each return a copy of one real episode at once, with ten charges and larger logs.
// It also runs a tenth as many graders.
func simulate(b *testing.B, workers int, invite string) {
	r := newRig(b).withGraders().open()
	r.task("a", "Work.", wantsDone)
	var mu sync.Mutex
	var played, tested outcome
	var tree map[string]string
	m := r.newRunner("w")
	for _, role := range roles {
		r.joinWith(r.workerConfig(role, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
			o, err := m.run(l, j, in, out)
			mu.Lock()
			defer mu.Unlock()
			if j.Test != nil {
				tested = *o
			} else {
				played, tree = *o, filesIn(out)
			}
			return o, err
		})
	}
	r.run()
	copied := files.Tree{}
	for name, text := range tree {
		copied[name] = []byte(text)
	}
	for len(copied[episode.StdoutFile])+len(copied[trace.File]) < simulatedLogBytes {
		copied[episode.StdoutFile] = append(copied[episode.StdoutFile], rand.Text()...)
	}
	for i := range workers + workers/10 {
		file := invite
		if i >= workers {
			file += "-grader"
		}
		config := WorkerConfig{Invite: must(ReadInvite(file)), Name: "simulated", Slots: simulatedSlots}
		r.joinWith(config, func(l *lease, j *job, _, out string) (*outcome, error) {
			if j.Test != nil {
				return &tested, files.Tree{oracle.LogFile: nil}.Write(out)
			}
			for calls := 1; calls <= 10; calls++ {
				spent := budget.Usage{ModelCalls: calls, InputTokens: int64(calls)}
				l.charge(spent, spent)
				if err := l.gate(); err != nil {
					return nil, err
				}
			}
			return &played, copied.Write(out)
		})
	}
	select {} // until it is killed
}
