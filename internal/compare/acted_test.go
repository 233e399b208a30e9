package compare

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// sharing returns an edit for [folder], by which every trial scores 0.5 in an episode that is named for its store, task and repetition.
// But x has an episode of its own wherever rewards has one for it, by "TASK/REP".
func sharing(store string, rewards map[string]float64) func(*trial.Result) bool {
	return func(r *trial.Result) bool {
		slot := r.Task + "/" + strconv.Itoa(r.Rep)
		*r.Reward, r.Episode = 0.5, store+slot
		if reward, acts := rewards[slot]; acts && strings.HasPrefix(r.Harness, "x") {
			*r.Reward, r.Episode, r.Acts = reward, "x's own "+r.Episode, "denied"
		}
		return true
	}
}

func TestWhereADifferenceComesFrom(t *testing.T) {
	t.Parallel()
	edit := sharing("", map[string]float64{"t0/1": 1, "t0/2": 1, "t0/3": 0.5, "t1/2": 0, "t2/1": 1, "t3/1": 1})
	a := analyze(Options{}, folder(t, plan(20, 3, "none", "x", "idle"), func(r *trial.Result) bool {
		edit(r)
		switch {
		case r.Harness == "x" && r.Task == "t3" && r.Rep == 1:
			r.Status, r.Reward = trial.Error, nil
		case r.Harness == "x" && r.Task == "t4" && r.Rep == 1: // It went on by itself after a provider's error, with no act.
			r.Episode = "apart"
		}
		return true
	}))
	x, idle := a.comparisonOf("x"), a.comparisonOf("idle")
	p := x.Acted.Paired
	if x.Acted.Episodes != 5 || x.Acted.Of != 59 || p.Tasks != 3 || p.Won != 3 || p.Lost != 1 || p.Tied != 1 || p.Diff != 0.2 || *p.Low >= 0 || *p.High <= 0.2 {
		t.Errorf("%+v, %+v", x.Acted, p)
	}
	if want := "which at this rate takes at least 47 tasks."; x.Finding != Unclear || x.Detectable != nil || !strings.Contains(x.Verdict, want) ||
		!strings.HasSuffix(x.Verdict, "It acted in 5 of 59 shared episodes, and of those won 3 and lost 1.") {
		t.Errorf("%+v", x)
	}
	if low, _ := x.Interval(); low != nil {
		t.Errorf("three differences among 20 tasks show an interval from %v", *low)
	}
	if *idle.Acted != (Acted{Shared: true, Of: 60}) || !strings.Contains(idle.Verdict, "It never acted in 60 shared episodes") ||
		!strings.HasSuffix(a.Verdict, "Never acted differently from the baseline: idle.") {
		t.Errorf("%+v; %s; %s", idle.Acted, idle.Verdict, a.Verdict)
	}
}

func TestAFaultIsAnAct(t *testing.T) {
	t.Parallel()
	a := analyze(Options{}, folder(t, plan(2, 1, "none", "x"), func(r *trial.Result) bool {
		sharing("", nil)(r)
		if r.Harness == "x" && r.Task == "t0" {
			*r.Reward, r.Status, r.Episode = 0, trial.HarnessFault, "cut short"
		}
		return true
	}))
	if acted := a.Comparisons[0].Acted; acted.Episodes != 1 || *acted.Paired != (Paired{Diff: -0.5, Tasks: 1, Lost: 1}) {
		t.Errorf("%+v, %+v", acted, acted.Paired)
	}
}

func TestOnlySharedEpisodesArePaired(t *testing.T) {
	t.Parallel()
	acts := map[string]float64{"t0/1": 1, "t1/1": 0}
	run := func(store string, labels ...string) string {
		return folder(t, plan(5, 1, labels...), sharing(store, acts))
	}
	unshared := folder(t, plan(5, 1, "none", "x"), func(r *trial.Result) bool {
		sharing("", acts)(r)
		r.Episode = ""
		return true
	})
	for name, c := range map[string]struct {
		paths  []string
		shared bool
	}{
		"sharing was off":                  {[]string{unshared}, false},
		"two runs with one seed":           {[]string{run("a", "none"), run("b", "x")}, false},
		"another model":                    {[]string{run("a", "none", "x@builtin@other")}, false},
		"two calls of eval":                {[]string{run("a", "none"), run("a", "x")}, true},
		"the baseline has an earlier run":  {[]string{run("a", "none"), run("b", "none", "x")}, true},
		"the baseline was evaluated twice": {[]string{run("a", "none"), run("a", "none"), run("a", "x")}, true},
	} {
		got := analyze(Options{Baseline: "none"}, c.paths...).Comparisons[0]
		if a := got.Acted; a.Shared != c.shared || (a.Paired != nil) != c.shared || a.Episodes != 2 || a.Of != 5 ||
			strings.Contains(got.Verdict, "did not share") == c.shared {
			t.Errorf("%s: %+v; %s", name, a, got.Verdict)
		}
	}
	if a := analyze(Options{}, folder(t, plan(5, 1, "none", "x"), nil)).Comparisons[0].Acted; a != nil {
		t.Errorf("results that record no acts: %+v", a)
	}
}

func TestAFewLuckyEpisodesMakeNoWinner(t *testing.T) {
	t.Parallel()
	wins := map[string]float64{}
	for task := range 6 {
		for rep := 1; rep <= 3; rep++ {
			wins[fmt.Sprintf("t%d/%d", task, rep)] = 1
		}
		a := analyze(Options{}, folder(t, plan(12, 3, "none", "x"), sharing("", wins)))
		if low := a.Comparisons[0].Acted.Paired.Low; (len(a.Winners) > 0) != (task == 5) || len(a.CostWinners) > 0 || low != nil && *low > 0 {
			t.Errorf("with wins on %d tasks: %s %+v", task+1, a.Verdict, a.Comparisons[0].Acted.Paired)
		}
	}
}

// branching simulates a baseline and three candidates that share its episodes. Each acts with the given chance, and more often on hard
// tasks. Its reward and cost are then drawn anew, from the same distribution as the baseline's. So no candidate is better.
func branching(seed, tasks, reps int, acts float64) *Table {
	l, w := newLoader(), world{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(tasks)))}
	for task := range tasks {
		name := fmt.Sprint(task)
		l.taskSeen[name] = taskOrigin{}
		w.chance, w.size = 1/(1+math.Exp(1.5*w.NormFloat64())), w.noise(0.7)
		for rep := range reps {
			base := w.honest()
			base.draw = draw{episode: w.Uint64() | 1, rep: int32(rep)}
			for i := range 4 {
				c, o := l.candidate(identity{label: fmt.Sprint(i)}, candidate{usage: budget.Usage{}.WithCost(1)}), base
				c.Label, c.Harness = fmt.Sprint(i), fmt.Sprint(i)
				if i > 0 && w.happens(2*acts*(1-w.chance)) {
					o = w.honest()
					o.draw = draw{episode: w.Uint64() | 1, acts: 1, rep: int32(rep)}
				}
				c.byTask[name] = append(c.byTask[name], o)
			}
		}
	}
	return must(l.finish())
}

// With -v and -tables 2000, this prints the figures of docs/reference/statistics.md.
func TestEqualCandidatesThatShareEpisodes(t *testing.T) {
	t.Parallel()
	for _, acts := range []float64{0, 0.02, 0.1, 0.5} {
		var winners, intervals, misses float64
		for seed := range *tables {
			a := must(branching(seed, 60, 3, acts).Analyze(Options{}))
			must(json.Marshal(a)) // fails on NaN
			if len(a.Winners)+len(a.CostWinners) > 0 {
				winners++
			}
			for _, c := range a.Comparisons {
				if p := c.Acted.Paired; p != nil && p.Low != nil {
					intervals++
					if *p.Low > 0 || *p.High < 0 {
						misses++
					}
				}
			}
		}
		winners, misses = winners/float64(*tables), misses/max(1, intervals)
		t.Logf("acting in %2.0f%%: %.1f%% name a winner, and %.1f%% of %v intervals miss 0", 100*acts, 100*winners, 100*misses, intervals)
		if winners > stats.Alpha || misses > stats.Alpha {
			t.Errorf("acting in %v: want at most 5%% of each", acts)
		}
	}
}
