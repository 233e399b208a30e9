package cluster

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// blockSecondCall makes the named worker's second model call wait for release. It closes reached when that call arrives.
func (r *rig) blockSecondCall(name string) (reached chan struct{}, release func()) {
	return r.blockCall(name, 2)
}

func (r *rig) blockCall(name string, number int32) (reached chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	var calls atomic.Int32
	r.onRequest = func(who string) {
		if who == name && calls.Add(1) == number {
			close(reached)
			<-released
		}
	}
	r.catalog("") // so that the provider's clean-up comes after the release
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return reached, release
}

// nextJob takes the next message from the queue as w, without claiming its job.
func (r *rig) nextJob(w *worker) jetstream.Msg {
	return receive(r.t, must(must(w.js.Consumer(r.t.Context(), queueStream, string(RoleWorker))).Fetch(1, jetstream.FetchMaxWait(forever))).Messages())
}

func TestAnInterruptedWorkerHandsItsTrialBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Timeout = time.Hour
	r.open().task("a", "Work.", wantsDone)
	reached, _ := r.blockSecondCall("first")
	stop, wait := r.join(RoleWorker, "first"), r.start(t.Context())
	receive(t, reached)
	if err := stop(); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.join(RoleWorker, "second")
	got, _ := wait()
	result := got["none/a/1"]
	if *result.Reward != 1 || !strings.HasPrefix(result.Worker, "second-") || result.Usage.ModelCalls != 2 || result.Paid.ModelCalls < 3 {
		t.Errorf("got %+v", result)
	}
}

func TestOnlyTheLeaseThatHoldsAJobCanFinishIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Timeout = 3 * time.Second
	r.open().task("a", "Work.", wantsDone)
	reached, release := r.blockSecondCall("second")
	silent, wait := r.joinIdle(RoleWorker, "silent"), r.start(t.Context())
	queued := r.nextJob(silent)
	l := &lease{worker: silent, jobID: string(queued.Data()), id: "1"}
	l.ctx, l.cancel = context.WithCancelCause(t.Context())
	if _, err := l.claim(queued); err != nil {
		t.Fatal(err)
	}
	r.join(RoleWorker, "second")
	receive(t, reached)
	if _, err := l.try(t.Context(), request{Op: opWrite, Last: true, chunk: []byte("late")}); !errors.Is(err, errDropped) {
		t.Errorf("the late outcome got %v", err)
	}
	release()
	if got, _ := wait(); *got["none/a/1"].Reward != 1 || !strings.HasPrefix(got["none/a/1"].Worker, "second-") {
		t.Errorf("got %+v", got["none/a/1"])
	}
}

func TestATrialThatNoWorkerCanDoIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	r.task("a", "Work.", wantsDone)
	for range 2 { // two workers, since each pauses after three failures
		r.joinWith(r.workerConfig(RoleWorker, "w"), func(*lease, *job, string, string) (*outcome, error) { return nil, errors.New("no disk") })
	}
	got, _ := r.run()
	result := got["none/a/1"]
	if result.Status != trial.Error || !strings.Contains(result.Reason, "lost on the cluster 5 times") || !strings.Contains(result.Reason, "no disk") {
		t.Errorf("got %+v", result)
	}
}

func TestAnInterruptedRunIsDroppedAndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	r.task("a", "Work.", wantsDone)
	reached, _ := r.blockSecondCall("w")
	m, ended := r.newRunner("w"), make(chan error, 2)
	r.joinWith(r.workerConfig(RoleWorker, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
		defer func() { ended <- context.Cause(l.ctx) }()
		return m.run(l, j, in, out)
	})
	ctx, interrupt := context.WithCancel(t.Context())
	wait := r.start(ctx)
	receive(t, reached)
	interrupt()
	wait()
	if !errors.Is(receive(t, ended), errDropped) {
		t.Error("the worker went on")
	}
	r.check(r.c.Close())
	r.open().Resume = true
	if got, _ := r.run(); *got["none/a/1"].Reward != 1 || got["none/a/1"].Try != 2 {
		t.Errorf("got %+v", got["none/a/1"])
	}
}

func TestAWorkerThatStopsDuringAClaimHandsItsTrialBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Timeout = time.Hour
	r.open().task("a", "Work.", wantsDone)
	w, wait := r.joinIdle(RoleWorker, "first"), r.start(t.Context())
	queued := r.nextJob(w)
	stopped, stop := context.WithCancel(t.Context())
	must(r.c.conn.Subscribe(jobSubject("*", RoleWorker, w.key), func(*nats.Msg) { stop() }))
	r.check(r.c.conn.Flush())
	w.dir = t.TempDir()
	w.runJob = func(l *lease, _ *job, _, _ string) (*outcome, error) {
		<-l.ctx.Done()
		return nil, nil
	}
	w.work(stopped, queued, func() {})
	r.join(RoleWorker, "second")
	if got, _ := wait(); *got["none/a/1"].Reward != 1 {
		t.Errorf("got %+v", got["none/a/1"])
	}
}

func TestAWorkerThatJoinsDuringAnOutageWaitsItOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Resume, r.Retry = true, gateway.RetryPolicy{First: time.Millisecond, Down: time.Millisecond}
	r.task("task", "Work.", wantsDone)
	r.scriptCommand("Work", "touch done")
	var failures atomic.Int32
	r.onRequest = func(worker string) {
		if worker == "late" && failures.Add(1) <= 20 { // far more failures than are allowed of a model that has never answered
			panic(http.ErrAbortHandler)
		}
	}
	leave := r.open().join(RoleWorker, "early")
	r.run()
	_ = leave() // the error only says that it was cancelled

	r.join(RoleWorker, "late")
	r.Reps = 2
	got, _ := r.run()
	if result := got["none/task/2"]; result.Reward == nil || *result.Reward != 1 || result.Usage.Retries == 0 {
		t.Errorf("got %+v", result)
	}
}

func TestAZeroIsCheckedOnTheGraderThatGaveIt(t *testing.T) {
	t.Parallel()
	r := newRig(t).withGraders().open()
	r.Reps = 4
	r.task("task", "Work.", passesIf(`[ -f done ] && [ -z "$LACKING" ]`), "solution/solve.sh", ": > done")
	r.join(RoleWorker, "w")
	// This grader acts as if it lacked a program: its host's state differs, and it fails every test without an error.
	m, grading, joined := r.newRunner("lacking"), make(chan bool, 1), make(chan bool)
	r.joinWith(r.workerConfig(RoleGrader, "lacking"), func(l *lease, j *job, in, out string) (*outcome, error) {
		if j.Test != nil {
			j.Test.Verifier.Env = []string{"LACKING=1"}
			select {
			case grading <- true:
			default:
			}
			<-joined
		}
		o, err := m.run(l, j, in, out)
		if err == nil {
			o.Verdict.Observed.Host += "-lacking"
		}
		return o, err
	})
	wait := r.start(t.Context())
	receive(t, grading)
	r.join(RoleGrader, "sound")
	waitUntil(t, func() bool { return len(r.c.Members()) == 3 })
	close(joined)
	results, summary := wait()
	if reward := summary.Harnesses[0].Reward; reward != nil && *reward != 1 { // results has each trial's first try, and this its last
		t.Errorf("the lacking grader's zeros count: the mean is %v", *reward)
	}
	for name, got := range results {
		want := trial.Graded
		if strings.HasPrefix(got.Grader, "lacking-") {
			want = trial.Error
		}
		if got.Status != want || want == trial.Graded && *got.Reward != 1 || exists(filepath.Join(r.Out, "oracle", name, "run-1")) {
			t.Errorf("got %+v", got)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestAnInviteIsReplacedOnlyByACoordinatorThatListens(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	file := r.config.Invites[RoleWorker]
	working := string(must(os.ReadFile(file)))
	r.c.conn.Close()
	if err := r.c.invite(RoleWorker, file); err == nil || string(must(os.ReadFile(file))) != working {
		t.Errorf("got %v, and the invite may have changed", err)
	}
}
