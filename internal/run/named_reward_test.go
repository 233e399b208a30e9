package run

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestANamedRewardIsNotLostInRewardTxt(t *testing.T) {
	t.Parallel()
	r, _ := checking(t)
	const named, solution = "metadata.cavesson.reward = 'speed'", ": > done"
	r.task("unnamed", "Work.", wantsDone, "task.toml", named, "solution/solve.sh", solution)
	r.task("falls-back", "Idle.", wantsDone+`; [ ! -f done ] || echo '{"speed": 1}' > /logs/verifier/reward.json`, "task.toml", named, "solution/solve.sh", solution)
	r.plays("Idle", "true")
	r.SkipUnsupported = true
	r.run()
	if skipped := must(runfolder.Open(r.Out)).Skipped; len(skipped) != 1 || !strings.Contains(skipped[0].Reason, `task unnamed: it counts the reward "speed", but its tests write only reward.txt`) {
		t.Errorf("skipped %+v", skipped)
	}
	r.expect(runfolder.Bare, "falls-back", trial.Graded, 0, `stands in for the reward "speed"`)
}
