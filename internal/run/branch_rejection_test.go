package run

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

// rejectSecondCall has the provider answer the run's second call with a 400 and this body.
func (r *rig) rejectSecondCall(body string) {
	obeys := r.serve
	var calls atomic.Int32
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if calls.Add(1) != 2 {
			return obeys(w, req)
		}
		http.Error(w, body, http.StatusBadRequest)
		return true
	}
}

// The model writes one unreadable call. A candidate meets it too, whether it acts there or later.
func TestAnUnreadableToolCallIsSharedLikeAnyReply(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.Harnesses = append(r.Harnesses, writeHarness(t, "retry", `AfterModel(func(r *harness.ModelReply) { if r.Err != nil { r.Retry("") } })`))
	r.task("task", lines("do stop", "mktemp", "[ -f {1} ] && : > done"), wantsDone)
	r.rejectSecondCall(`{"error":{"message":"Failed to call a function.","code":"tool_use_failed"}}`)
	r.run()
	r.expectSharing(bare, "task", 0, sharing{paid: 3})
	r.expectSharing("actor", "task", 0, sharing{from: bare, hook: abi.HookStop, turn: 3, commands: 1, paid: 1})
	r.expectSharing("retry", "task", 1, sharing{from: bare, hook: abi.HookAfterModel, turn: 2, commands: 1, paid: 2})
}

func TestAModeratedRequestIsSharedToo(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("task", lines("never", "mktemp", ": > done"), wantsDone)
	r.rejectSecondCall(`{"error":{"message":"The prompt was filtered.","code":"content_filter"}}`)
	r.run()
	r.expectSharing(bare, "task", 0, sharing{paid: 2})
	r.expectSharing("actor", "task", 0, sharing{from: bare, whole: true, hook: abi.HookAfterModel, turn: 2, commands: 1})
}
