package replay

import (
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

func TestOnlyTheNewPartOfADecisionIsDescribed(t *testing.T) {
	t.Parallel()
	recorded := &abi.Decision{Start: &abi.StartDecision{AppendSystem: "Be brief."}}
	longer := &abi.Decision{Start: &abi.StartDecision{AppendSystem: "Be brief.", AppendTask: "Read the notes."}}
	if kind, text := describeNewPart(longer, recorded); kind != "changes the task" || text != "Read the notes." {
		t.Errorf("got %q, %q", kind, text)
	}
	if kind, _ := describeNewPart(recorded, longer); kind != "" {
		t.Errorf("a decision that only leaves a part out %s", kind)
	}
}
