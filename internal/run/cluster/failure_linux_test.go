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

// hold keeps the second model call of the worker with this name waiting, and closes reached when that comes.
func (r *rig) hold(name string) (reached chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	calls := make(chan int, 2)
	calls <- 1
	calls <- 2
	close(calls)
	r.asked = func(who string) {
		if who == name && <-calls == 2 {
			close(reached)
			<-released
		}
	}
	r.catalog("") // so that the provider's clean-up comes after the release
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return reached, release
}

func (r *rig) ticketFor(w *worker) jetstream.Msg {
	return receive(r.t, sure(sure(w.js.Consumer(r.t.Context(), queue, string(Player))).Fetch(1, jetstream.FetchMaxWait(forever))).Messages())
}

func TestAnInterruptedWorkerHandsItsTrialBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Timeout = time.Hour
	r.open().task("a", "Work.", wantsDone)
	reached, _ := r.hold("first")
	stop, wait := r.join(Player, "first"), r.start(t.Context())
	receive(t, reached)
	if err := stop(); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.join(Player, "second")
	got, _ := wait()
	if result := got["none/a/1"]; *result.Reward != 1 || !strings.HasPrefix(result.Worker, "second-") || result.Usage.ModelCalls != 2 || result.Paid.ModelCalls < 3 {
		t.Errorf("got %+v", result)
	}
}

func TestOnlyTheLeaseThatHoldsATicketCanFinishIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Timeout = 3 * time.Second
	r.open().task("a", "Work.", wantsDone)
	reached, release := r.hold("second")
	silent, wait := r.puppet(Player, "silent"), r.start(t.Context())
	ticket := r.ticketFor(silent)
	l := &lease{worker: silent, ticket: string(ticket.Data()), id: "1"}
	l.ctx, l.cancel = context.WithCancelCause(t.Context())
	if _, _, err := l.claim(ticket); err != nil {
		t.Fatal(err)
	}
	r.join(Player, "second")
	receive(t, reached)
	if _, _, err := l.try(t.Context(), request{Op: opWrite, Last: true}, []byte("late")); !errors.Is(err, errDropped) {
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
	for range 2 { // each pauses after three failures
		r.employ(r.workerConfig(Player, "w"), func(*lease, *job, string, string) (*outcome, error) { return nil, errors.New("no disk") })
	}
	got, _ := r.run()
	if result := got["none/a/1"]; result.Status != trial.Error || !strings.Contains(result.Reason, "lost on the cluster 5 times") || !strings.Contains(result.Reason, "no disk") {
		t.Errorf("got %+v", result)
	}
}

func TestAnInterruptedRunIsDroppedAndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	r.task("a", "Work.", wantsDone)
	reached, _ := r.hold("w")
	m, ended := r.machine("w"), make(chan error, 2)
	r.employ(r.workerConfig(Player, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
		defer func() { ended <- context.Cause(l.ctx) }()
		return m.do(l, j, in, out)
	})
	ctx, interrupt := context.WithCancel(t.Context())
	wait := r.start(ctx)
	receive(t, reached)
	interrupt()
	if wait(); !errors.Is(receive(t, ended), errDropped) {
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
	w, wait := r.puppet(Player, "first"), r.start(t.Context())
	ticket := r.ticketFor(w)
	stopped, stop := context.WithCancel(t.Context())
	sure(r.c.conn.Subscribe(ticketSubject("*", Player, w.key), func(*nats.Msg) { stop() }))
	r.check(r.c.conn.Flush())
	w.dir, w.hand = t.TempDir(), func(l *lease, _ *job, _, _ string) (*outcome, error) { <-l.ctx.Done(); return nil, nil }
	w.work(stopped, ticket, func() {})
	r.join(Player, "second")
	if got, _ := wait(); *got["none/a/1"].Reward != 1 {
		t.Errorf("got %+v", got["none/a/1"])
	}
}

func TestAWorkerThatJoinsDuringAnOutageWaitsItOut(t *testing.T) {
	r := newRig(t)
	r.Resume, r.Retry = true, gateway.RetryPolicy{First: time.Millisecond, Down: time.Millisecond}
	r.task("task", "Work.", wantsDone)
	r.plays("Work", "touch done")
	var failures atomic.Int32
	r.asked = func(worker string) {
		if worker == "late" && failures.Add(1) <= 20 { // far more than a model that has never answered is given
			panic(http.ErrAbortHandler)
		}
	}
	leave := r.open().join(Player, "early")
	r.run()
	_ = leave() // it reports being told to stop

	r.join(Player, "late")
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
	r.join(Player, "w")
	// This one lacks a program, so its host's state differs, and it fails every test in silence.
	m, grading, joined := r.machine("lacking"), make(chan bool, 1), make(chan bool)
	r.employ(r.workerConfig(Grader, "lacking"), func(l *lease, j *job, in, out string) (*outcome, error) {
		if j.Test != nil {
			j.Test.Verifier.Env = []string{"LACKING=1"}
			select {
			case grading <- true:
			default:
			}
			<-joined
		}
		o, err := m.do(l, j, in, out)
		if err == nil {
			o.Verdict.Observed.Host += "-lacking"
		}
		return o, err
	})
	wait := r.start(t.Context())
	receive(t, grading)
	r.join(Grader, "sound")
	until(t, func() bool { return len(r.c.Members()) == 3 })
	close(joined)
	results, summary := wait()
	if summary.Errors() == 0 {
		t.Error("the lacking grader's zeros gave no error")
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
	file := r.config.Invites[Player]
	working := string(sure(os.ReadFile(file)))
	r.c.conn.Close()
	if err := r.c.invite(Player, file); err == nil || string(sure(os.ReadFile(file))) != working {
		t.Errorf("got %v, and the invite may have changed", err)
	}
}
