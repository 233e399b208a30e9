package records

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

func TestTrialsInWhichAChangeDidNotActAreSetApart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(&evolution.Candidate{Status: evolution.NotPromoted, Changes: []int{1}})
	for number, episodeOfB := range []string{"failed", "mended"} {
		r.play(number, "a", 1, 0, "ls")
		r.play(number, "b", 1, float64(number), "ls")
		r.trials[number][0].Episode, r.trials[number][1].Episode = "shared", episodeOfB
	}
	s := r.store()
	must(0, s.Update(r.state))
	got := s.Overview(r.state, r.state.Candidates[0])
	expect(t, string(got["candidates.txt"]), "training trials: 2; against its parent, 1 better, 0 worse and 0 the same; its change did not act in 1,")
}
