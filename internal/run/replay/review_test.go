package replay_test

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/run/replay"
)

func TestAReviewGoesThroughEffectsAndAttempts(t *testing.T) {
	t.Parallel()
	const twice, briefing = "testdata/twice", "../../../examples/harnesses/briefing"
	o := plays{"Work": {"echo spot", "echo late", "echo spot"}}.options(t, twice)
	execute(t, o)
	review := func(harness string) *replay.Review {
		return must(replay.ReviewTrial(t.Context(), filepath.Join(o.Out, "trials/twice/Work/1"), load(t, harness).Module))
	}
	if own := review(twice); own.First != nil || own.Fault != nil || own.AfterSample || own.Blocked != 0 {
		t.Errorf("the recorded harness differs from itself: %+v", own)
	}
	other := review(tweaked)
	want := map[string]int{"leaves out an effect of the recorded harness": 1, "adds to an output": 4, "denies a call": 2}
	if !cmp.Equal(other.Kinds, want) || other.Calls != 6 || other.Blocked != 2 {
		t.Errorf("got %+v", other)
	}
	if r := review(briefing); r.First.Kind != "runs a command" || r.Next == nil || r.Next.Kind == r.First.Kind || !r.AfterSample || r.Fault != nil {
		t.Errorf("got %+v", r)
	}
}
