package run

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// tossBesideAServer has the model start a server and print a temporary name, so that every branch strays. It then prints the next toss.
func (r *rig) tossBesideAServer(tosses ...string) {
	var tossed atomic.Int32
	r.answer(func(messages []wire.Message) string {
		switch len(messages) {
		case 1:
			return "sleep 600 > /dev/null 2>&1 & mktemp"
		case 3:
			return "echo " + tosses[tossed.Add(1)-1] + " | tee toss"
		case 5:
			return ": > done"
		}
		return ""
	})
}

// The provider rejects each episode that shows heads. A candidate that kept its second draw would beat the bare agent without acting.
func TestStrayingIsNoWayOutOfARejection(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("task", "never", wantsDone)
	r.tossBesideAServer("heads", "tails", "heads")
	answers := r.serve
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if body := string(must(io.ReadAll(must(req.GetBody())))); !strings.Contains(body, "echo heads") {
			return answers(w, req)
		}
		http.Error(w, `{"error":{"code":"context_length_exceeded","message":"This model's maximum context length is exceeded."}}`, http.StatusBadRequest)
		return true
	}
	r.run()
	r.expect(bare, "task", trial.Graded, 0, "")
	if got := r.expect("actor", "task", trial.Graded, 0, ""); got.From.Redraws != 1 {
		t.Errorf("got %+v", got.From)
	}
}

func TestStrayingIsNoWayOutOfAnInvalidDecision(t *testing.T) {
	t.Parallel()
	const hook = `BeforeModel(func(m *harness.ModelRequest) {
		for _, message := range m.Messages {
			if len(message.ToolResults) > 0 && message.ToolResults[0].Output[0] == 'h' {
				m.SetParams(harness.Params{Model: "no-such-alias"})
			}
		}
	})`
	r := newSharingRig(t)
	r.Harnesses = []string{writeHarness(t, "first", hook), writeHarness(t, "second", "OnStop(func(*harness.Stop) {}); harness."+hook)}
	r.task("task", "Work.", wantsDone)
	r.tossBesideAServer("heads", "tails", "heads")
	r.run()
	r.expect("first", "task", trial.HarnessFault, 0, "invalid decision")
	r.expect("second", "task", trial.HarnessFault, 0, "invalid decision")
}

// The folder's name is all that the two runs of the second command print differently.
func TestATimeThatNamesAFolderIsNotTakenForAReading(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("task", lines("stop", "sleep 600 > /dev/null 2>&1 &", "mkdir backups; mkdir backups/$(date +%FT%T.%N); ls backups", "", "[ -d backups/{2} ] && : > done"), wantsDone)
	r.run()
	r.expect("actor", "task", trial.Graded, 1, "")
}
