package run

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// newLearner has two training tasks with these instructions, and one to test on.
func newLearner(t *testing.T, first, second string) *rig {
	r := newRig(t, "testdata/learner")
	for name, instruction := range map[string]string{"a": first, "b": second, "held": "held out"} {
		r.task(name, instruction, "echo oracle-canary; "+wantsDone, "tests/answers.txt", "\ufefflabel-"+name+"\r\n\r\n")
	}
	must(0, os.WriteFile(filepath.Join(r.Tasks, "splits.yaml"), []byte("train: [a, b]\ntest: [held]\n"), 0o644))
	r.Learn, r.Split = settings.Learning{Tasks: r.Tasks, Split: task.Train}, task.Test
	r.plays("win", "echo won; touch done")
	r.rules = append(r.rules, map[string]any{"task": "reflect", "replies": []map[string]string{{"text": "a thought; "}}})
	r.plays("", "echo lost")
	return r
}

func TestNoTrialGetsWhatWasLearntFromItsOwnTask(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "first", "second")
	r.Learn.Labels, r.Split = true, ""
	r.run()
	digests := map[string]bool{}
	for name, want := range map[string][]string{"a": {"second[label-b]"}, "b": {"first[label-a]"}, "held": {"first[label-a]", "second[label-b]"}} {
		got := r.finalText("learner", name)
		for _, line := range want {
			if !strings.Contains(got, line) || strings.Count(got, "\n") != len(want) {
				t.Errorf("%s got the memory %q, want %q", name, got, want)
			}
		}
		digest := r.expect("learner", name, trial.Graded, 0, "").MemoryDigest
		digests[digest] = true
		if string(must(os.ReadFile(must(runfolder.Open(r.Out)).MemoryFile(digest)))) != got {
			t.Errorf("the memory of %s is not stored under its digest", name)
		}
	}
	if found := holding(r.Out, "label-held"); len(digests) != 3 || found != nil || len(r.requests) != 0 {
		t.Errorf("%d memories, %d model calls, and the held-out label in %v", len(digests), len(r.requests), found)
	}
}

func TestATaskThatOnlyDiffersInItsHiddenFilesIsTheSame(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "first", "second")
	r.task("held", "first\n", wantsDone, "task.toml", "[metadata]\nauthor_name = 'another'")
	r.Learn.Labels = true
	r.run()
	if r.finalText("learner", "held") != "second[label-b]\n" {
		t.Errorf("got the memory %q", r.finalText("learner", "held"))
	}
}

func TestLearningFromEpisodes(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "win", "ask")
	r.Learn.Episodes = true
	s := r.run()
	got := r.finalText("learner", "held")
	for _, want := range []string{`win[] 1 4 "won\n" [noted]`, `ask[] 0 4 "lost\n" [noted]a thought; learn has no workspace`} {
		if !strings.Contains(got, want) {
			t.Errorf("the memory %q lacks %q", got, want)
		}
	}
	if s.Paid.ModelCalls != 5 || s.Usage.ModelCalls != 0 || strings.Contains(got, "oracle-canary") {
		t.Errorf("paid %+v, with the memory %q", s.Paid, got)
	}

	r.Resume, r.Reps = true, 2
	must(0, os.RemoveAll(filepath.Join(r.Out, "learning")))
	if s = r.run(); len(r.requests) != 5 || s.Paid.ModelCalls != 5 || s.Harnesses[0].Trials != 2 {
		t.Errorf("a resume learnt again: %d requests, %+v", len(r.requests), s)
	}
	r.Learn.Labels = true
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "--learn, or a task to learn from, has changed") {
		t.Errorf("got %v", err)
	}
}

func TestLearningGoesOnAfterAnOutageOrTheLimitOnCost(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "win", "ask")
	r.Learn.Episodes, r.Resume, r.Jobs, r.MaxCost = true, true, 1, 1
	r.prices = must(price.Parse([]byte("openai/m: {input: 1, output: 1}")))
	for range 2 { // the second finds the limit spent
		if s := r.run(); !s.MaxCostReached || s.Left != 1 || len(r.requests) != 1 {
			t.Fatalf("after %d requests: %+v", len(r.requests), s)
		}
	}
	r.MaxCost = 1e12
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
		if strings.Contains(r.requests[len(r.requests)-1], "reflect") {
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}
		return false
	}
	if _, err := r.create().Execute(t.Context(), func(*trial.Result) {}); err == nil || !strings.Contains(err.Error(), "learner could not learn") {
		t.Fatalf("got %v", err)
	}
	r.close()
	r.serve, r.requests = nil, nil
	if s := r.run(); len(r.requests) != 1 || s.Paid.ModelCalls != 6 || !strings.Contains(r.finalText("learner", "held"), "a thought") { // one of them is the outage's probe
		t.Errorf("after %d more requests: %+v", len(r.requests), s.Paid)
	}
}

func TestAFaultInLearnIsEachTrials(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "first", "hoard")
	r.Learn.Labels, r.Harnesses = true, append(r.Harnesses, runfolder.Bare)
	r.run()
	r.expect("learner", "held", trial.HarnessFault, 0, "and the limit is 1048576; keep less")
	r.expect(runfolder.Bare, "held", trial.Graded, 0, "")
}

func TestAGivenMemoryIsFrozen(t *testing.T) {
	t.Parallel()
	r, file := newLearner(t, "first", "second"), filepath.Join(t.TempDir(), "memory")
	must(0, os.WriteFile(file, []byte("\ufeffas\r\nit is"), 0o644))
	r.Learn.Memories, r.Resume = map[string]string{"learner": file}, true
	r.run()
	if r.finalText("learner", "held") != "\ufeffas\r\nit is" {
		t.Errorf("got %q", r.finalText("learner", "held"))
	}
	must(0, os.WriteFile(file, nil, 0o644))
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "the memory of learner has changed") {
		t.Errorf("got %v", err)
	}
}

func TestLearningIsRefusedWithTheNextStep(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*rig){
		"learner has the learn hook; pass --learn": func(*rig) {},
		"task a has no label":                      func(r *rig) { r.Learn.Labels = true; must(0, os.Remove(r.Tasks+"/a/tests/answers.txt")) },
		"has 3 trials, and max-trials is 2":        func(r *rig) { r.Learn.Episodes, r.MaxTrials = true, 2 },
		`no harness is named "other"`:              func(r *rig) { r.Learn.Memories = map[string]string{"other": "file"} },
		"is not a file":                            func(r *rig) { r.Learn.Memories = map[string]string{"learner": r.Tasks} },
		"none has no learn hook": func(r *rig) {
			r.Harnesses, r.Learn.Memories = []string{runfolder.Bare}, map[string]string{runfolder.Bare: r.Tasks + "/splits.yaml"}
		},
	} {
		r := newLearner(t, "first", "second")
		change(r)
		if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongConversationLosesItsMiddle(t *testing.T) {
	t.Parallel()
	var messages []abi.Message
	for i := range 100 {
		messages = append(messages, abi.Message{Text: fmt.Sprintf("%03d%8000s", i, "")})
	}
	kept := withoutMiddle(messages)
	if len(kept) != 32 || kept[15].Text[:3] != "015" || kept[16].Text[:3] != "084" || len(withoutMiddle(kept[:20])) != 20 {
		t.Errorf("kept %d", len(kept))
	}
}

// A side call that the run's limit refuses must not leave the harness to guess, and be graded for that.
func TestTheRunsLimitOnCostInASideCallIsNoZero(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet)
	r.MaxCost, r.prices = 1, must(price.Parse([]byte("openai/m: {input: 1, output: 1}")))
	r.task("ask", "ask", wantsDone)
	r.run()
	r.expect("puppet", "ask", trial.Error, -1, "--max-cost")
}
