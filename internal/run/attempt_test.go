package run

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func newTrier(t *testing.T) *rig {
	r := newRig(t, "testdata/trier")
	r.Grant = []abi.Effect{abi.EffectExec, abi.EffectAttempt}
	r.plays("well", "echo yes > done; rm old")
	r.plays("badly", "echo no > wrong; : < /etc/passwd")
	r.plays("further", "[ -f done ] && echo polished >> done")
	r.plays("Polish", "echo yes > done")
	return r
}

var polished = passesIf(`[ "$(echo $(<done))" = "yes polished" ] && [ ! -e wrong ]`)

func TestAttempts(t *testing.T) {
	t.Parallel()
	r := newTrier(t)
	r.plays("Spend", slices.Repeat([]string{"true"}, 20)...)
	r.plays("Dawdle", "touch done; sleep 600")
	for _, word := range []string{"Discard", "Spend", "Dawdle", "Invent", "nest", "panic"} {
		r.task(word, word, wantsDone)
	}
	r.task("Choose", "Choose", "echo graded; "+polished+"; [ ! -e old ] || echo 0 > /logs/verifier/reward.txt", "environment/old", "x")
	r.task("Polish", "Polish", polished)
	r.task("Hurry", "Hurry", wantsDone, "task.toml", "[environment.healthcheck]\ncommand = 'sleep 0.1'")
	r.run()

	chosen := r.expect("trier", "Choose", trial.Graded, 1, "adopted attempt 3 of 3")
	if got, want := r.finalText("trier", "Choose"), "[{done false 4 yes\n} {old true 0 }] {yes\n 3 false false} [{wrong false 3 no\n}] \"old\\n\""; got != want {
		t.Errorf("the harness saw %q, want %q", got, want)
	}
	if chosen.Usage.ModelCalls != 6 || chosen.Attempts != 3 || chosen.Adopted != 3 || !slices.Contains(chosen.Flags, "outside_path") {
		t.Errorf("the result must count the attempts' calls and flags: %+v", chosen)
	}
	if logs := holding(filepath.Join(r.Out, "oracle"), "graded"); len(logs) != 1 {
		t.Errorf("the oracle ran for %v", logs)
	}
	if shown := must(episodeExample(must(runfolder.Open(r.Out)), "trier", "Choose")); !strings.Contains(fmt.Sprint(shown.Messages), "echo polished") ||
		strings.Contains(fmt.Sprint(shown.Messages), "wrong") || shown.FinalText != r.finalText("trier", "Choose") {
		t.Errorf("a learn hook must be shown the adopted attempt, and no other: %+v", shown)
	}
	r.expect("trier", "Polish", trial.Graded, 1, "adopted attempt 1 of 1")
	r.expect("trier", "Discard", trial.Graded, 0, "")
	r.expect("trier", "Hurry", trial.Graded, 0, "") // and not an error, which would dodge that zero
	r.expect("trier", "Dawdle", trial.Graded, 1, "")
	r.expect("trier", "Invent", trial.HarnessFault, 0, "there is no attempt 1 to adopt")
	r.expect("trier", "panic", trial.HarnessFault, 0, "inside (in attempt 1)")
	for task, want := range map[string]string{
		"Spend": "3 model_calls 7 model_calls the episode has used all its model calls", "Dawdle": "time", "Hurry": "setup",
		"nest": "an attempt cannot make attempts",
	} {
		if got := r.finalText("trier", task); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", task, got, want)
		}
	}
}

func TestAnAttemptCopiesALiveImage(t *testing.T) {
	t.Parallel()
	r := newTrier(t)
	r.task("Polish", "Polish", polished, "task.toml", inImage(pushed(t, imagetest.Tiny(t))))
	r.run()
	r.expect("trier", "Polish", trial.Graded, 1, "adopted")
	if trace := r.file("trier", "Polish", "trace.jsonl"); !strings.Contains(trace, `"path":"done"`) {
		t.Errorf("the file is not named from the working folder: %s", trace)
	}
}

func TestAnOutageInAnAttemptIsNoZero(t *testing.T) {
	t.Parallel()
	r := newTrier(t)
	r.task("Discard", "Discard", wantsDone)
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true }
	r.run()
	r.expect("trier", "Discard", trial.Error, -1, "502")
}

// The episode's time is up before the attempt has found out that the provider is down.
func TestASilentProviderInAnAttemptIsNoZero(t *testing.T) {
	t.Parallel()
	r := newTrier(t)
	r.task("Discard", "Discard", wantsDone)
	r.Budget.Timeout, r.Retry.Silent = budget.Timeout(2*time.Second), time.Second
	r.serve = func(_ http.ResponseWriter, req *http.Request) bool { <-req.Context().Done(); return true }
	r.run()
	r.expect("trier", "Discard", trial.Error, -1, "no answer for")
}

// This is the control for an attempt that is in too much of a hurry.
func TestASetUpThatTakesAllTheTimeIsNoZero(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.task("slow", "slow", wantsDone, "task.toml", "[environment.healthcheck]\ncommand = 'sleep 600'")
	r.Budget.Timeout = budget.Timeout(50 * time.Millisecond)
	r.run()
	r.expect(runfolder.Bare, "slow", trial.Error, -1, "set-up used up the agent's time")
}

func TestAttemptsAreRefusedWhereTheyCannotWork(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*rig){
		"pass --grant attempt":       func(r *rig) { r.Grant = r.Grant[:1] },
		"leave out --grade-in-place": func(r *rig) { r.Sandboxes.Modes.GradeInPlace = true },
	} {
		r := newTrier(t)
		r.task("task", "Choose", wantsDone)
		change(r)
		if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
