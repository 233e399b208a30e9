package compare

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestRacedRunNamesItsLeader(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit           func(*trial.Result) bool
		order, verdict string
	}{
		// x has the higher mean of what it finished, but its errors count against it.
		"leader": {func(r *trial.Result) bool {
			if r.Harness == "x" && r.Task < "t2" {
				r.Status, r.Reward, r.Try = trial.Error, nil, 4
			} else if r.Harness == "y" && r.Task == "t0" {
				*r.Reward = 0
			}
			return true
		}, "y x none", "The race picks y."},
		"tie": {nil, "x y none", "The race ends in a tie of x, y."},
		"unfinished": {func(r *trial.Result) bool {
			return r.Rep == 1 || r.Harness == "none"
		}, "x y none", "The race is unfinished, with x, y still in"},
	} {
		r := plan(8, 2, "none", "x", "y")
		r.Race = true
		a := analyze(Options{}, folder(t, r, c.edit))
		var order []string
		for _, row := range a.Leaderboard {
			order = append(order, row.Harness)
		}
		if strings.Join(order, " ") != c.order || !strings.HasPrefix(a.Verdict, c.verdict) || len(a.Winners) > 0 {
			t.Errorf("%s: %q; %s", name, order, a.Verdict)
		}
	}
}
