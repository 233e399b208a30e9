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
	crowdVar                = "CAVESSON_TEST_CROWD"
	crowdSlots, crowdTraces = 4, 100 << 10
)

// BenchmarkCoordinator has this process be the coordinator and its server, and another all the workers and graders.
func BenchmarkCoordinator(b *testing.B) {
	if crowd := os.Getenv(crowdVar); crowd != "" {
		simulate(b, sure(strconv.Atoi(crowd)), os.Getenv(crowdVar+"_INVITE"))
	}
	for _, workers := range []int{100, 1000} {
		b.Run(fmt.Sprint(workers, "-workers"), func(b *testing.B) {
			r := newRig(b).withGraders()
			r.config.Timeout = 2 * time.Minute
			for i := range 100 {
				r.task(fmt.Sprint(i), "Work.", wantsDone)
			}
			r.open().Reps = max(30, workers/20)
			crowd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=Coordinator")
			crowd.Env = append(os.Environ(), fmt.Sprint(crowdVar, "=", workers), crowdVar+"_INVITE="+r.config.Invites[Player], "TMPDIR="+b.TempDir())
			crowd.Stderr = os.Stderr
			r.check(crowd.Start())
			defer func() { _, _ = crowd.Process.Kill(), crowd.Wait() }()
			until(b, func() bool { return r.c.Slots() == workers*crowdSlots })
			before := spentHere()
			time.Sleep(5 * time.Second)
			idle, begun := spentHere(), time.Now()
			got, summary := r.run()
			if took := time.Since(begun); len(got) != 100*r.Reps || summary.Harnesses[0].Errors != 0 || summary.Paid.ModelCalls != 10*len(got) {
				b.Fatalf("%d results: %+v", len(got), summary)
			} else {
				b.ReportMetric(float64(len(got))/took.Seconds(), "trials/s")
			}
			var usage syscall.Rusage
			r.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			b.ReportMetric((spentHere()-idle).Seconds()*1000/float64(len(got)), "cpu-ms/trial")
			b.ReportMetric((idle-before).Seconds()/5, "idle-cores")
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
		})
	}
}

func spentHere() time.Duration {
	var usage syscall.Rusage
	sure(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// simulate has each worker return at once a copy of one real episode, with ten charges and more logs. A tenth as many grade.
func simulate(b *testing.B, workers int, invite string) {
	r := newRig(b).withGraders().open()
	r.task("a", "Work.", wantsDone)
	var mu sync.Mutex
	var played, tested outcome
	var tree map[string]string
	m := r.machine("w")
	for _, role := range roles {
		r.employ(r.workerConfig(role, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
			o, err := m.do(l, j, in, out)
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
	for len(copied[episode.StdoutFile])+len(copied[trace.File]) < crowdTraces {
		copied[episode.StdoutFile] = append(copied[episode.StdoutFile], rand.Text()...)
	}
	for i := range workers + workers/10 {
		file := invite
		if i >= workers {
			file += "-grader"
		}
		r.employ(WorkerConfig{Invite: sure(ReadInvite(file)), Name: "simulated", Slots: crowdSlots}, func(l *lease, j *job, _, out string) (*outcome, error) {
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
