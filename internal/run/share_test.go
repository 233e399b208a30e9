package run

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// writeHarness makes a harness of one hook.
func writeHarness(t testing.TB, name, hook string) string {
	path := filepath.Join(t.TempDir(), name+".go")
	source := "package main\n\nimport \"github.com/cavesson-dev/cavesson/guest-sdk/harness\"\n\nfunc init() { harness." + hook + " }\n\nfunc main() {}\n"
	must(0, os.WriteFile(path, []byte(source), 0o644))
	return path
}

// stoppers has five harnesses that differ only at the stop hook, on a task of ten turns. Only one makes the model solve it.
func stoppers(t *testing.T) *rig {
	r := newRig(t)
	for i := range 5 {
		r.Harnesses = append(r.Harnesses, writeHarness(t, fmt.Sprint("stop", i),
			fmt.Sprintf(`OnStop(func(s *harness.Stop) { if s.Refused == 0 { s.Continue("advice %d") } })`, i)))
	}
	r.Budget.MaxModelCalls, r.Jobs = 20, 5
	r.task("task", "Work.", wantsDone)
	var replies []map[string]string
	for i := range 9 {
		replies = append(replies, map[string]string{"bash": fmt.Sprintf("echo %d | tee -a log", i)})
	}
	replies = append(replies, map[string]string{"text": "Ready."})
	r.rules = []map[string]any{{"seen": "advice 3", "replies": append(replies[:10:10], map[string]string{"bash": "touch done"})}, {"replies": replies}}
	return r
}

func TestSharedRepliesGiveTheSameResultsForLess(t *testing.T) {
	t.Parallel()
	r := stoppers(t)
	r.prices = must(price.Parse([]byte("openai/m: {input: 1, output: 10}")))
	alone, calls := r.run(), len(r.requests)
	r.Out, r.ShareReplies, r.requests = r.Out+"-shared", true, nil
	shared := r.run()
	for i, row := range shared.Harnesses {
		row.Usage.SharedCalls = 0
		if diff := cmp.Diff([]any{alone.Harnesses[i].Reward, alone.Harnesses[i].Usage, i == 3}, []any{row.Reward, row.Usage, *row.Reward == 1}); diff != "" {
			t.Errorf("%s: %s", row.Harness, diff)
		}
		if log := r.file(row.Harness, "task", "changes/log"); strings.Count(log, "\n") != 9 {
			t.Errorf("%s: its tools did not all run: %q", row.Harness, log)
		}
	}
	nominal, _ := shared.Usage.Cost()
	paid, _ := shared.Paid.Cost()
	if calls != 56 || len(r.requests) != 16 || shared.Paid.ModelCalls != 16 || shared.Usage.SharedCalls != 40 || paid == 0 || paid*2 > nominal {
		t.Errorf("%d calls alone and %d shared, which cost %v of %v: %+v", calls, len(r.requests), paid, nominal, shared.Paid)
	}
}

func TestNothingIsSharedAcrossRepetitionsOrPrompts(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.ShareReplies, r.Reps = true, 2
	r.task("same", "Work.", wantsDone)
	r.task("twin", "Work.", wantsDone)
	r.task("steered", "steer", wantsDone)
	if s := r.run(); len(r.requests) != 2+2+4 || s.Usage.SharedCalls != 4 {
		t.Errorf("%d requests, and %d shared calls", len(r.requests), s.Usage.SharedCalls)
	}
}

func TestFailuresAreNotShared(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]trial.Status{413: trial.Graded, 400: trial.Error} {
		r := newRig(t, runfolder.Bare, puppet)
		r.ShareReplies, r.Jobs = true, 1
		r.task("task", "Work.", wantsDone)
		r.plays("Work", "touch done")
		var calls atomic.Int32
		r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
			first := calls.Add(1) == 1
			if first {
				http.Error(w, `{"error":{"message":"no, the request is too large"}}`, status)
			}
			return first
		}
		r.provide()
		r.Models[0].Health.NoteAnswer() // or the rejection would stop the run
		r.run()
		r.expect(runfolder.Bare, "task", want, map[int]float64{413: 0, 400: -1}[status], "no")
		r.expect("puppet", "task", trial.Graded, 1, "")
	}
}

// The provider's pause is a lower bound on the clock, so a slow machine cannot fail this.
func TestASharedReplyTakesItsTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.ShareReplies, r.Jobs = true, 1
	r.task("task", "Work.", wantsDone)
	r.serve = func(http.ResponseWriter, *http.Request) bool { time.Sleep(time.Second); return false }
	r.run()
	if got := r.expect("puppet", "task", trial.Graded, 0, ""); got.EpisodeMS < 1000 || got.Usage.SharedCalls != 1 || got.Paid != (budget.Usage{}) {
		t.Errorf("got %+v", got)
	}
}

func TestWaitingForAnothersRateLimitTakesNoTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.ShareReplies, r.Budget.Timeout = true, budget.Timeout(4*time.Second)
	r.task("task", "Work.", wantsDone)
	r.plays("Work", "touch done")
	var calls atomic.Int32
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
		first := calls.Add(1) == 1
		if first {
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return first
	}
	r.run()
	r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
	r.expect("puppet", "task", trial.Graded, 1, "")
}
