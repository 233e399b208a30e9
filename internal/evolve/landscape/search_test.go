package landscape_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func kindNamed(name string) landscape.Kind {
	return landscape.Kinds[slices.IndexFunc(landscape.Kinds, func(k landscape.Kind) bool { return k.Name == name })]
}

func TestTheSearchKeepsMostOfTheGainWithinItsBudget(t *testing.T) {
	t.Parallel()
	const budget = 1520
	var kept, offered float64
	for seed, kind := range landscape.Kinds {
		l := landscape.New(kind, landscape.Synthetic(80), uint64(seed))
		s := newSimulation(l.NewPlayer(), budget)
		kept, offered = kept+l.Gain(s.run()), offered+l.Gain(l.Best())
		if len(s.proposal) != landscape.Proposals || s.Spent < 0.95*budget {
			t.Errorf("%s: %d proposals, for %.0f trials", kind.Name, len(s.proposal), s.Spent)
		}
	}
	if kept < 0.6*offered {
		t.Errorf("the winners hold %.0f%% of the gain", 100*kept/offered)
	}
}

func TestProposalsStopInTimeToBeJudged(t *testing.T) {
	t.Parallel()
	s := newSimulation(landscape.New(kindNamed("prompts"), landscape.Synthetic(80), 1).NewPlayer(), 200)
	s.Iterations = 10_000
	winner := s.run()
	if len(s.proposal) < 5 || len(s.proposal) > 12 || len(winner) == 0 {
		t.Errorf("%d proposals gave the winner %v", len(s.proposal), winner)
	}
}

func TestCostCanBeTheAim(t *testing.T) {
	t.Parallel()
	const seeds, limit = 4, 0.8
	outcome := func(aim evolution.Aim, costLimit float64) (gain, cost float64) {
		for seed := range uint64(seeds) {
			l := landscape.New(kindNamed("costs"), landscape.Synthetic(80), seed)
			s := newSimulation(l.NewPlayer(), 800)
			s.State.Aim, s.CostLimit = aim, costLimit
			winner := s.run()
			_, meanCost := l.TruthOn(l.In(task.Train, task.Validation), winner)
			gain, cost = gain+l.Gain(winner)/seeds, cost+meanCost/seeds
		}
		return gain, cost
	}
	if gain, cost := outcome(evolution.Aim{}, 0); cost < 1 {
		t.Errorf("the control: with no regard to cost, it gains %.3f at %.2f times the cost", gain, cost)
	}
	if gain, cost := outcome(evolution.Aim{LowestCost: true}, 0); gain < -0.01 || cost > 0.8 {
		t.Errorf("for the lowest cost, it gains %.3f at %.2f times the cost", gain, cost)
	}
	if gain, cost := outcome(evolution.Aim{MaxMeanCost: 1}, limit); gain < 0.05 || cost > limit {
		t.Errorf("within a limit, it gains %.3f at %.2f times the cost", gain, cost)
	}
}

// claims reports whether the real analysis and verdict call the winner a gain, given these rows of a CSV file.
func claims(tb testing.TB, dir string, rows []byte) bool {
	file := filepath.Join(dir, "trials.csv")
	if err := os.WriteFile(file, append([]byte("harness,task,rep,reward\n"), rows...), 0o644); err != nil {
		tb.Fatal(err)
	}
	defer os.Remove(file) // Creating the file again is much quicker than truncating it.
	table, err := compare.Load(file)
	if err != nil {
		tb.Fatal(err)
	}
	analysis, err := table.Analyze(compare.Options{Baseline: "c0"})
	if err != nil {
		tb.Fatal(err)
	}
	state := evolution.State{Candidates: []*evolution.Candidate{{}, {Number: 1}}, Incumbent: 1, Openings: []*evolution.Opening{{Winner: 1, Analysis: analysis}}}
	_, gain := state.Headline()
	return gain
}

// claimRates returns the shares of evolutions that end with a leader other than the seed, and that then claim a gain in a final test
// with two repetitions.
func claimRates(tb testing.TB, kind landscape.Kind, evolutions int, budget float64) (led, claimed float64) {
	dir := tb.TempDir()
	for seed := range uint64(evolutions) {
		l := landscape.New(kind, landscape.Synthetic(80), 10_000+seed)
		winner := ours(l.NewPlayer(), budget)
		if len(winner) == 0 {
			continue
		}
		led++
		var rows []byte
		for n, changes := range [][]int{nil, winner} {
			for _, t := range l.In(task.Test) {
				for rep := 1; rep <= 2; rep++ { // The final test shares nothing, so each candidate has slots of its own.
					rows = fmt.Appendf(rows, "c%d,t%d,%d,%g\n", n, t, rep, l.Episode(changes, t, uint64(2*n+rep)).Reward)
				}
			}
		}
		if claims(tb, dir, rows) {
			claimed++
		}
	}
	return led / float64(evolutions), claimed / float64(evolutions)
}

func TestNoiseIsSeldomCalledAGain(t *testing.T) {
	t.Parallel()
	led, claimed := claimRates(t, landscape.Equal, 100, 300)
	if claimed > stats.Alpha {
		t.Errorf("%.0f%% claim a gain", 100*claimed)
	}
	if led < 0.5 {
		t.Errorf("the control: this much noise should mislead a search, and only %.0f%% leave the seed", 100*led)
	}
}

func TestATrueGainIsClaimed(t *testing.T) {
	t.Parallel()
	if _, claimed := claimRates(t, landscape.Kind{Name: "rich", Gains: 20}, 10, 600); claimed < 0.5 {
		t.Errorf("only %.0f%% claim the gain", 100*claimed)
	}
}

// BenchmarkClaims gives the figures of docs/performance.md for equal candidates.
func BenchmarkClaims(b *testing.B) {
	for b.Loop() {
		led, claimed := claimRates(b, landscape.Equal, 500, 1520)
		b.ReportMetric(100*led, "%led")
		b.ReportMetric(100*claimed, "%claimed")
	}
}
