package cluster

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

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
