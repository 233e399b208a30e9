package eval

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trace"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestFeedbackTellsOfTheAdoptedAttempt(t *testing.T) {
	t.Parallel()
	ran := func(command string) []byte {
		return st.Trace(t, st.Start("Mend it."), st.Reply(st.Says("", st.Bash("a", command))), &trace.End{})
	}
	dir, files := t.TempDir(), files.Tree{
		"trace.jsonl": st.Trace(t, st.Start("Mend it."), &trace.End{FinalText: "Chosen."}), "attempts/1/trace.jsonl": ran("dropped"), "attempts/2/trace.jsonl": ran("kept"),
	}
	if err := files.Write(dir); err != nil {
		t.Fatal(err)
	}
	r := &Result{Score: new(0.0), Trials: []Trial{{Task: "t", Reward: new(0.0), Score: new(0.0), Trace: dir + "/trace.jsonl", adopted: 2}}}
	if got := r.feedback(false); !strings.Contains(got, "tool call 1 of 1: kept") || !strings.Contains(got, "final text: Chosen.") {
		t.Errorf("got %s", got)
	}
}

func TestFeedbackPutsFaultsFirst(t *testing.T) {
	t.Parallel()
	r := &Result{Score: new(0.0), Trials: []Trial{
		{Task: "half", Reward: new(0.5)}, {Task: "negative", Reward: new(-1.0)}, {Task: "fault", Reward: new(0.0), Status: trial.HarnessFault}, {Task: "solved", Reward: new(1.0)},
	}}
	for i, t := range r.Trials {
		r.Trials[i].Score = t.Reward
	}
	var told []string
	for line := range strings.Lines(r.feedback(false)) {
		if task, _, found := strings.Cut(line, ", repetition"); found {
			told = append(told, task)
		}
	}
	if got := strings.Join(told, " "); got != "fault negative half" {
		t.Errorf("got %q", got)
	}
}

func TestAPassAfterADiscardedTryLeavesTheScoreUnknown(t *testing.T) {
	t.Parallel()
	r := &Result{Trials: []Trial{{Task: "clean", Score: new(1.0)}, {Task: "failed", Score: new(0.0), DiscardedTries: 1}}}
	if err := r.checkRetries(); err != nil {
		t.Errorf("with no retried pass: %v", err)
	}
	r.Trials[0].DiscardedTries = 1
	if err := r.checkRetries(); err == nil || !strings.Contains(err.Error(), "clean passed only after") {
		t.Errorf("with one: %v", err)
	}
}

func TestFeedbackCountsActsOnlyIfTheyWereRecorded(t *testing.T) {
	t.Parallel()
	r := &Result{Score: new(1.0), Trials: []Trial{{Task: "t", Reward: new(1.0), Score: new(1.0)}}}
	if got := r.feedback(false); strings.Contains(got, "acted") {
		t.Errorf("an earlier release's trial: %s", got)
	}
	r.Trials[0].Episode = "one"
	if got := r.feedback(false); !strings.Contains(got, "Trials in which the harness acted: 0.") {
		t.Errorf("got %s", got)
	}
}
