package run

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// runInterrupted runs until the provider gets the first request that holds text, which it leaves unanswered. Then it resumes the run.
// It returns how many requests were answered in all.
func (r *rig) runInterrupted(text string) int {
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	others := r.serve
	var stopped atomic.Bool
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		r.mu.Lock()
		isDue := strings.Contains(r.requests[len(r.requests)-1], text)
		r.mu.Unlock()
		if !isDue || stopped.Swap(true) {
			return others != nil && others(w, req)
		}
		stop()
		<-req.Context().Done()
		return true
	}
	r.Resume, r.Jobs = true, 1
	_, _ = r.create().Execute(ctx, func(*trial.Result) {}) // it is interrupted
	r.close()
	if !stopped.Load() {
		r.t.Fatalf("no request holds %q", text)
	}
	r.run()
	return len(r.requests) - 1
}

func TestAnEpisodeThatWasCutShortKeepsItsReplies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first     string
		paidTwice int
	}{
		"same output":  {`echo "took $RANDOM ms"`, 0},
		"other output": {"mktemp", 1}, // the reply to that output cannot be used again
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, runfolder.Bare)
			r.task("task", "Work.", wantsDone)
			r.plays("Work", c.first, "touch done; echo la''st")
			answered := r.runInterrupted("last")
			got := r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
			if answered != 3+c.paidTwice || got.Usage.ModelCalls != 3 || got.Usage.SharedCalls != 0 || got.DiscardedTries() != 0 {
				t.Errorf("%d requests were answered: %+v", answered, got)
			}
			if got.Paid.ModelCalls != answered+1 { // the provider may bill the call that was cut off
				t.Errorf("%d requests were answered, and it paid %+v", answered, got.Paid)
			}
			if files.Exists(filepath.Join(r.Out, "unfinished")) {
				t.Error("the replies of a finished trial are still kept")
			}
		})
	}
}

func TestSubAgentsAndSideCallsKeepTheirRepliesToo(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.task("task", lines("#ask Well?", "#ask Well?", delegate(nil, "touch done"), "#orders", "echo la''st"), wantsDone)
	answered := r.runInterrupted("last")
	if got := r.expect(clerk, "task", trial.Graded, 1, ""); answered != got.Usage.ModelCalls || answered < 7 {
		t.Errorf("%d requests were answered for %+v", answered, got.Usage)
	}
}

func TestALearnHookThatWasCutShortKeepsItsReplies(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "ask", "tools")
	r.Learn.Labels = true

	answered := r.runInterrupted(`"tools"`)
	if spend := must(must(runfolder.Open(r.Out)).LearningSpend("learner")); answered != 2 || spend.Usage.ModelCalls != 2 {
		t.Errorf("%d requests were answered for %+v", answered, spend.Usage)
	}
}
