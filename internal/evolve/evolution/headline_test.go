package evolution

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// testedWith returns an evolution whose final test, as compare judges it, had these rewards and costs in dollars.
func testedWith(t *testing.T, tasks int, play func(candidate, task int) (reward int, cost float64)) *State {
	t.Helper()
	rows := []byte("harness,task,rep,reward,cost_usd\n")
	for i := range 2 * tasks {
		reward, cost := play(i%2, i/2)
		rows = fmt.Appendf(rows, "c%d,t%d,1,%d,%.4f\n", i%2, i/2, reward, cost)
	}
	path := filepath.Join(t.TempDir(), "test.csv")
	if err := os.WriteFile(path, rows, 0o644); err != nil {
		t.Fatal(err)
	}
	table, err := compare.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	analysis, err := table.Analyze(compare.Options{Baseline: Label(0)})
	if err != nil {
		t.Fatal(err)
	}
	return &State{Incumbent: 1, Candidates: []*Candidate{{}, {Number: 1}}, Openings: []*Opening{{Winner: 1, Analysis: analysis}}}
}

func TestTheVerdictFollowsTheAim(t *testing.T) {
	t.Parallel()
	const half = budget.Dollar / 2
	// The seed passes 50 of 100 tasks, at $1 each.
	for name, c := range map[string]struct {
		aim    Aim
		passes int
		cost   float64
		gain   bool
		says   string
	}{
		"better and dearer":        {Aim{}, 80, 2, true, "0.800 against the seed's 0.500, at $2.00 a trial against $1.00."},
		"only cheaper":             {Aim{}, 50, 0.4, false, "at $0.40 a trial against $1.00."},
		"cost: better and dearer":  {Aim{LowestCost: true}, 80, 2, false, "not shown to be cheaper"},
		"cost: cheaper":            {Aim{LowestCost: true}, 50, 0.4, true, "shown to be cheaper at no worse a reward"},
		"cost: cheaper and worse":  {Aim{LowestCost: true}, 35, 0.4, false, "not shown to be no worse"},
		"cost: cheaper, but over":  {Aim{LowestCost: true, MaxMeanCost: half}, 50, 0.6, false, "Both are over the limit of $0.50"},
		"limit: better, but over":  {Aim{MaxMeanCost: 3 * half}, 80, 2, false, "That is over the limit of $1.50"},
		"limit: better, and at it": {Aim{MaxMeanCost: 3 * half}, 80, 1.5, true, "within the limit of $1.50"},
		"limit: only cheaper":      {Aim{MaxMeanCost: 3 * half}, 50, 0.4, false, "within the limit of $1.50"},
		"seed over: as good":       {Aim{MaxMeanCost: half}, 50, 0.4, true, "and the seed is not"},
		"seed over: gives up":      {Aim{MaxMeanCost: half}, 0, 0.01, false, "and the seed is not"},
	} {
		s := testedWith(t, 100, func(candidate, task int) (reward int, cost float64) {
			if task < []int{50, c.passes}[candidate] {
				reward = 1
			}
			return reward, []float64{1, c.cost}[candidate]
		})
		s.Aim = c.aim
		if verdict, gain := s.Headline(); gain != c.gain || !strings.Contains(verdict, c.says) {
			t.Errorf("%s: gain is %v: %s", name, gain, verdict)
		}
		s.NoHoldout = true
		if verdict, gain := s.Headline(); gain || !strings.Contains(verdict, "a trial against $1.00") {
			t.Errorf("%s, with no holdout: gain is %v: %s", name, gain, verdict)
		}
	}
}

func TestTheVerdictOnASeedThatIsOverTheLimit(t *testing.T) {
	t.Parallel()
	training := &Training{Mean: 0.5, Trials: 4, Usage: budget.Usage{InputTokens: 8}.WithCost(4 * budget.Dollar)}
	for limit, isOver := range map[budget.USD]bool{0: false, budget.Dollar: false, budget.Dollar / 2: true} {
		verdict, gain := (&State{Aim: Aim{MaxMeanCost: limit}, Candidates: []*Candidate{{Training: training}}}).Headline()
		if gain || !strings.Contains(verdict, "0.500, at $1.00 a trial") || strings.Contains(verdict, "over the limit") != isOver {
			t.Errorf("with a limit of %v, gain is %v: %s", limit, gain, verdict)
		}
	}
}

// A limit at the true cost is the hardest case: noise often puts the seed over it and its equal within it.
func TestEqualsSeldomClaimAGainUnderAnyAim(t *testing.T) {
	t.Parallel()
	const tests = 400
	rng, claims := rand.New(rand.NewPCG(1, 1)), map[Aim]float64{{}: 0, {LowestCost: true}: 0, {MaxMeanCost: budget.Dollar}: 0}
	for range tests {
		s := testedWith(t, 24, func(int, int) (int, float64) { return rng.IntN(2), 0.5 + rng.Float64() })
		for s.Aim = range claims {
			if _, gain := s.Headline(); gain {
				claims[s.Aim] += 1.0 / tests
			}
		}
	}
	for aim, share := range claims {
		if share > stats.Alpha {
			t.Errorf("with %+v, %.3f claim a gain", aim, share)
		}
	}
}
