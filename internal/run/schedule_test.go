package run

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestARaceDropsWhoIsBehindAndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.Race, r.Resume, r.Reps = true, true, 20
	for _, name := range []string{"a", "b"} {
		r.task(name, "steer", wantsDone)
	}
	r.plays("And smile", "touch done")
	s, calls := r.run(), len(r.requests)
	if s.Race.Winner != "puppet" || s.Race.TrialsUsed > 32 || s.Left != 0 || !s.Harnesses[0].Dropped || !s.Harnesses[1].Partial {
		t.Errorf("%+v, %+v", s, s.Race)
	}
	if again := r.run(); again.Race.TrialsUsed != s.Race.TrialsUsed || len(r.requests) != calls {
		t.Errorf("a finished race went on: %+v", again.Race)
	}
}

func TestCandidatesAreInterleavedAndTakeTurnsToGoFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.Reps, r.Jobs = 2, 1
	r.task("a", "Work.", wantsDone)
	var order []string
	must(r.create().Execute(t.Context(), func(result *trial.Result) { order = append(order, fmt.Sprint(result.Harness, result.Rep)) }))
	if !slices.Equal(order, []string{"none1", "puppet1", "puppet2", "none2"}) {
		t.Errorf("got %v", order)
	}
}

// The provider serves one call at a time. A call may wait 2 s in all, which is less than the run takes.
func TestRateLimitsSlowARunDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Reps, r.Jobs, r.Retry.Outage = 16, 8, 2*time.Second
	r.Retry.Down = time.Second
	r.task("task", "Work.", wantsDone)
	var busy atomic.Bool
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
		if !busy.CompareAndSwap(false, true) {
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		}
		time.Sleep(300 * time.Millisecond)
		busy.Store(false)
		return false
	}
	if s := r.run(); s.Errors() > 0 || s.Usage.Retries == 0 || s.Usage.ModelCalls != 16 {
		t.Errorf("got %+v", s)
	}
}

func TestThrottle(t *testing.T) {
	t.Parallel()
	th, got := throttle{most: 8, now: 8}, []int(nil)
	for _, limited := range []int64{0, 3, 4, 5, 6, 6, 6} {
		th.adjust(limited)
		got = append(got, th.now)
	}
	if !slices.Equal(got, []int{8, 4, 2, 1, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestARaceDropsNobodyForOurOwnFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.Race, r.Resume, r.Reps = true, true, 12
	r.task("task", "steer", wantsDone)
	r.plays("And smile", "touch done")
	var bare atomic.Int32
	r.failWith(func(holds func(string) bool) int { // the bare agent's first round gets through, and then no control does
		if holds("And smile") || holds("steer") && bare.Add(1) > 8 {
			return http.StatusUnauthorized
		}
		return 0
	})
	if s := r.run(); s.Race.Over || s.Harnesses[1].Dropped || s.Errors() != 8 || s.Race.TrialsUsed != 16 {
		t.Errorf("%+v, %+v", s, s.Race)
	}
	r.serve = nil
	s := r.run()
	course, preview := must(must(runfolder.Open(r.Out)).Course()), must(NewPreview(t.Context(), r.Options, ""))
	if s.Race.Winner != "puppet" || !slices.Equal(course.Leaders, []string{"puppet"}) || len(preview.Trials) > 0 {
		t.Errorf("%+v; stored, %+v, with %d trials left", s.Race, course, len(preview.Trials))
	}
}
