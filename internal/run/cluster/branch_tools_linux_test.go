//go:build tools

package cluster

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// The control is TestABranchGetsItsWorldOnAnotherWorker, whose workers are alike, and where no command runs again.
func TestOnAnotherKindOfMachineTheCommandsRunAgain(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor").open()
	r.worldTask("random", "stop")
	r.stopTask("steady", "stop", "echo same | tee /tmp/file", "cp /tmp/file done", wantsDone)
	held, stop := r.joinForRoots("native")
	wait := r.start(t.Context())
	receive(t, held)
	receive(t, held)
	_ = stop()
	r.Builder.Backend = fence.Bwrap
	r.join(RoleWorker, "bwrap")
	got, _ := wait()
	expectBranch(t, got["actor/steady/1"], "bwrap", 0, 2, false)
	expectBranch(t, got["actor/random/1"], "bwrap", 0, 3, true)
}
