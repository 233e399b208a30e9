package cluster

import (
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

func TestAWorkerRunsSubAgentsAndWritesFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, "../testdata/clerk").open()
	r.Grant = append(r.Grant, abi.EffectFiles, abi.EffectAgent)
	r.task("task", `#agent {"Task": "Help."}`, "if [ -e by-sub-agent ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt")
	r.scriptCommand("#agent", "true")
	r.scriptCommand("Help.", "#write by-sub-agent x")
	r.join(RoleWorker, "w")
	results, _ := r.run()
	if got := results["clerk/task/1"]; got.Reward == nil || *got.Reward != 1 || got.Usage.SubAgentCalls != 2 || r.requests["coordinator"] > 0 {
		t.Errorf("got %+v, with the requests %v", got, r.requests)
	}
}
