package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestFindings(t *testing.T) {
	t.Parallel()
	ones, zeros := func(n int) string { return strings.Repeat("1 ", n) }, func(n int) string { return strings.Repeat("0 ", n) }
	for name, c := range map[string]struct {
		none, x string
		want    Finding
	}{
		"six tasks won":             {zeros(6), ones(6), Better},
		"five are too few":          {zeros(5), ones(5), Unclear},
		"one task":                  {"0", "1", Unclear},
		"six lost":                  {ones(6), zeros(6), Worse},
		"identical":                 {"0 1 0.5", "0 1 0.5", Identical},
		"an error could overturn":   {zeros(6) + "1", ones(6) + "err", Unresolved},
		"so could a missing task":   {zeros(6) + "1", ones(6) + "-", Unresolved},
		"and one of the baseline's": {zeros(6) + "err", ones(6) + "0", Unresolved},
		"a loss is held open too":   {ones(6) + "0", zeros(6) + "err", Unresolved},
		"an error that could not":   {zeros(12) + "1", ones(12) + "err", Better},
		"no task in common":         {"1 -", "- 1", Unresolved},
		"nothing but errors":        {"err", "err", Unresolved},
		"huge":                      {strings.Repeat("-1.7e308 ", 12) + "1e308 err", strings.Repeat("1.7e308 ", 12) + "1e308 0", Better},
		"tiny":                      {zeros(6), strings.Repeat("1e-300 2e-300 ", 3), Better},
	} {
		a := analyze(Options{}, file(t, header+rows("x", c.x)+rows("none", c.none)))
		got := a.Comparisons[0]
		if got.Finding != c.want || (len(a.Winners) == 1) != (c.want == Better) || strings.HasPrefix(a.Verdict, "Winner") != (c.want == Better) {
			t.Errorf("%s: %s; %s; %s", name, got.Finding, got.Verdict, a.Verdict)
		}
		if c.want == Identical && (*got.P != 1 || *got.PHolm != 1) {
			t.Errorf("%s: p = %v", name, *got.P)
		}
	}
}

func TestHolmHoldsBack(t *testing.T) {
	t.Parallel()
	text := header + rows("none", "0 0 0 0 0 0") + rows("x", "1 1 1 1 1 1") + rows("y", "0 0 0 0 0 1")
	if a := analyze(Options{}, file(t, text)); len(a.Winners) > 0 || *a.Comparisons[0].PHolm != 2**a.Comparisons[0].PFlip {
		t.Errorf("%+v", a.Comparisons[0])
	}
}

func TestOrderOfRewardsIsATie(t *testing.T) {
	t.Parallel()
	text := header
	for task := range 20 {
		for rep, reward := range []float64{0.1, 0.2, 0.3, 1e-9, 0.7} {
			text += fmt.Sprintf("none,%d,%d,%v\nx,%[1]d,%[4]d,%[3]v\n", task, rep, reward, 9-rep)
		}
	}
	if c := analyze(Options{}, file(t, text)).Comparisons[0]; c.Finding != Identical || *c.P != 1 {
		t.Errorf("%+v", c)
	}
}

func TestGaps(t *testing.T) {
	t.Parallel()
	a := analyze(Options{}, file(t, header+"none,a,1,0\nnone,a,2,1\nnone,b,1,1\nnone,b,2,1\nx,a,1,1\nx,a,2,\nx,c,1,0\ny,d,1,1\n"))
	// The difference of x from none may be 0 to 0.5 on task a, and -1 to 0 on tasks b and c. Neither has task d.
	want := Gaps{Trials: 4, Tasks: 2, Low: -2.0 / 3, High: 0.5 / 3}
	if c := a.Comparisons[1]; c.Harness != "x" || *c.Gaps != want || *c.Diff != 0.5 {
		t.Errorf("%+v with %+v", c, c.Gaps)
	}
	warns(t, a, "x has 1 trial in error")
	warns(t, a, "x is missing 3 trials, and has no reward on 2 of 4 tasks: b, d.")
	warns(t, a, "from -0.667 to +0.167")
}

// simulate returns the share of random tables that name a winner. Tasks differ in difficulty, and each candidate has
// tasks that suit it. gain is how much better the last candidate is than the others, in log odds.
func simulate(tables, candidates, tasks, reps int, gain float64) float64 {
	rng, named := rand.New(rand.NewPCG(uint64(candidates), uint64(tasks))), 0.0
	for range tables {
		l := newLoader()
		for task := range tasks {
			name, ease := fmt.Sprint(task), 1.5*rng.NormFloat64()
			l.taskSeen[name] = taskOrigin{}
			for i := range candidates {
				c, odds := l.candidate(identity{label: fmt.Sprint(i)}, candidate{}), ease+rng.NormFloat64()/2
				c.Label, c.Harness = fmt.Sprint(i), fmt.Sprint(i)
				if i == candidates-1 {
					odds += gain
				}
				for range reps {
					c.byTask[name] = append(c.byTask[name], outcome{state: graded, reward: math.Floor(rng.Float64() + 1/(1+math.Exp(-odds)))})
				}
			}
		}
		if a := must(must(l.finish()).Analyze(Options{})); len(a.Winners) > 0 {
			named++
		}
	}
	return named / float64(tables)
}

// thinning divides the number of simulated tables. The build tag tools sets it to 1.
var thinning = 10

// With -v and the build tag tools, this test prints the figures of docs/reference/statistics.md.
func TestEqualCandidates(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ tables, candidates, tasks, reps int }{{2000, 2, 10, 3}, {1000, 2, 80, 5}, {1000, 8, 30, 3}, {500, 30, 20, 1}} {
		c.tables /= thinning
		share := simulate(c.tables, c.candidates, c.tasks, c.reps, 0)
		t.Logf("%+v: %.1f%% name a winner", c, 100*share)
		if share > 0.05 {
			t.Errorf("%+v: that is more than 5%%", c)
		}
	}
	found := simulate(200/thinning, 8, 80, 5, 1)
	t.Logf("with a real gain: %.1f%%", 100*found)
	if found < 0.9 {
		t.Error("a real gain is missed too often")
	}
}
