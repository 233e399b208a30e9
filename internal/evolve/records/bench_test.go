package records

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// BenchmarkProposal measures the update and the overview for one proposal, after a new candidate has played 20 trials.
func BenchmarkProposal(b *testing.B) {
	for _, earlier := range []int{1, 50} {
		b.Run(fmt.Sprint(earlier, "-candidates"), func(b *testing.B) {
			r := newRig(b)
			s := r.store()
			addCandidate := func() {
				c := r.add(&evolution.Candidate{Status: evolution.NotPromoted})
				for n := range 20 {
					r.play(c.Number, s.Tasks[n%2].Name, 1+n/2, float64(n%3/2), "ls", strconv.Itoa(n))
				}
			}
			for range earlier {
				addCandidate()
			}
			must(0, s.Update(r.state))
			for b.Loop() {
				b.StopTimer()
				addCandidate()
				b.StartTimer()
				must(0, s.Update(r.state))
				s.Overview(r.state, r.state.Candidates[1])
			}
		})
	}
}
