package run

import (
	"fmt"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// run.json has no digest of a variable that is taken from the host, but its value can alter an episode or its grading like any other.
func TestRunsOfAPoolShareOnlyUnderTheSameVariables(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t)
	r.Pool = &Pool{Dir: r.Out + "-pool", Book: budget.NewAccount(0, 0).Book()}
	r.task("task", lines("never", "[ $TOKEN = right ] && : > done"), passesIf("[ -f done ] && [ $TOKEN = right ]"))
	token := func(value string) sandbox.Env {
		return sandbox.Env{Values: map[string]string{"TOKEN": value}, Private: []string{"TOKEN"}}
	}
	top := r.Out
	for i, c := range []struct {
		agent, tests string
		reward       float64
		paid         int
	}{{"wrong", "right", 0, 2}, {"right", "wrong", 0, 2}, {"right", "right", 1, 2}, {"right", "right", 1, 0}} {
		r.Out, r.Sandboxes.Agent.Env, r.Sandboxes.Oracle.Env = fmt.Sprint(top, i), token(c.agent), token(c.tests)
		r.run()
		if got := r.expect(bare, "task", trial.Graded, c.reward, ""); got.Paid.ModelCalls != c.paid {
			t.Errorf("run %d paid for %d calls", i, got.Paid.ModelCalls)
		}
	}
}
