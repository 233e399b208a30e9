package run

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

func TestDecisionsAboutOneCallAreShared(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin")
	r.Jobs = 1
	const afterStop = "[ $(<drawn) = {1} ] && : > done"
	r.task("edit", lines("edit twin:stop", "echo model", "", afterStop), wantsDone)
	r.task("all", lines("once loop edit twin:stop", "echo model", "", afterStop), wantsDone)
	r.task("other-edit", lines("reword", ": > done"), wantsDone)
	r.run()

	// The bare agent's reply is shared, and edited. The twin makes the same edit of the same reply, and so gets the actor's command too.
	r.expectSharing("actor", "edit", 0, sharing{from: bare, hook: abi.HookAfterModel, turn: 1, paid: 1})
	r.expectSharing("twin", "edit", 1, stopped("actor", 2, 1))
	r.expectSharing("twin", "all", 1, stopped("actor", 2, 1))
	for _, name := range []string{"actor", "twin"} {
		r.expectSharing(name, "other-edit", 1, sharing{from: bare, hook: abi.HookAfterModel, turn: 1, paid: 1})
	}
	if got := r.file("actor", "edit", "trajectory.json"); !strings.Contains(got, "original_tool_calls") || strings.Contains(got, "retried") {
		t.Errorf("the trajectory is %s", got)
	}
}

func TestLearnMakesSideCallsWithTools(t *testing.T) {
	t.Parallel()
	r := newLearner(t, "tools", "second")
	r.Grant = []abi.Effect{abi.EffectExec, abi.EffectModel}
	r.Learn.Labels = true
	r.run()
	if got := r.finalText("learner", "held"); !strings.Contains(got, `{"command":"echo won; touch done"}`) {
		t.Errorf("got the memory %q", got)
	}
}
