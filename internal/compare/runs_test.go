package compare

import (
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestRun(t *testing.T) {
	t.Parallel()
	a := analyze(Options{}, folder(t, plan(2, 4, "x", "none"), func(r *trial.Result) bool {
		if r.Harness != "x" || r.Task != "t0" {
			return true
		}
		r.Scripted = true
		switch r.Rep {
		case 1:
			r.Status, *r.Reward = trial.HarnessFault, 0
		case 2:
			r.Status, r.Reward, r.Paid = trial.Error, nil, budget.Usage{InputTokens: 1}
		}
		return r.Rep != 3
	}))
	x := a.Leaderboard[0]
	if *x.Mean != 0.75 || *x.PassAtK != 1 || x.Trials != 6 || x.Faults != 1 || x.Errors != 1 || x.Missing != 1 {
		t.Errorf("%+v", x)
	}
	if *x.Cost != 14*budget.Dollar || x.Paid != nil || *a.Leaderboard[1].Paid != 8*budget.Dollar || a.Notice != runfolder.ScriptedNotice {
		t.Errorf("cost %v, paid %v, notice %q", x.Cost, x.Paid, a.Notice)
	}
	if g := a.Comparisons[0].Gaps; g.Low != 0.625 || g.High != 0.875 {
		t.Errorf("%+v", g)
	}
}

func pairsOf(a *Analysis) (pairs []string) {
	for _, c := range a.Comparisons {
		pairs = append(pairs, c.Harness+" "+c.Baseline)
	}
	return pairs
}

func TestBaselines(t *testing.T) {
	t.Parallel()
	matrix := folder(t, plan(1, 1, "x@a@m", "x@a@n", "none@a@m", "none@a@n"), nil)
	models := folder(t, plan(1, 1, "none@a@o", "none@a@p"), nil)
	for _, c := range []struct {
		dir, baseline string
		want          []string
	}{
		{matrix, "", []string{"x@a@m none@a@m", "x@a@n none@a@n"}},
		{matrix, "x", []string{"none@a@m x@a@m", "none@a@n x@a@n"}},
		{matrix, "x@a@n", []string{"x@a@m x@a@n", "none@a@m x@a@n", "none@a@n x@a@n"}},
		{models, "", []string{"none@a@p none@a@o"}},
		{folder(t, plan(1, 1, "z", "y"), nil), "", []string{"y z"}},
	} {
		if got := pairsOf(analyze(Options{Baseline: c.baseline}, c.dir)); !slices.Equal(got, c.want) {
			t.Errorf("against %q: %q, want %q", c.baseline, got, c.want)
		}
	}
	warns(t, analyze(Options{}, models), "differ in agent or model")
	warns(t, analyze(Options{}, matrix, models), "none@a@o is compared with nothing")
	for baseline, want := range map[string]string{"nome": `did you mean "none"?`, "none": "give a label in full", "other": "choose from none@a@o, none@a@p"} {
		_, err := must(Load(models)).Analyze(Options{Baseline: baseline})
		refused(t, err, want)
	}
}

func TestMerging(t *testing.T) {
	t.Parallel()
	record := plan(2, 2, "none", "x")
	first := folder(t, record, nil)
	if a := analyze(Options{}, first, folder(t, plan(2, 1, "none", "x"), nil)); len(a.Leaderboard) != 2 || a.Leaderboard[0].Trials != 6 || len(a.Warnings) > 0 {
		t.Errorf("not pooled: %+v", a)
	}
	for name, change := range map[string]func(*runfolder.Record){
		"digest": func(r *runfolder.Record) { r.Harnesses[0].Digest = "other" },
		"agent":  func(r *runfolder.Record) { r.Candidates[0].Agent = "other" },
		"model":  func(r *runfolder.Record) { r.Candidates[0].Model = "other" },
		"script": func(r *runfolder.Record) { r.Models = []runfolder.ModelRecord{{Name: "m", Digest: "other"}} },
		"budget": func(r *runfolder.Record) { r.MaxModelCalls = 3 },
	} {
		r := plan(2, 2, "x")
		change(&r)
		second := folder(t, r, nil)
		a := analyze(Options{}, first, second)
		if want := []string{"x (" + first + ") none", "x (" + second + ") none"}; !slices.Equal(pairsOf(a), want) {
			t.Errorf("another %s: %q", name, pairsOf(a))
		}
		warns(t, a, "named x are kept apart")
	}
	table := must(Load(first, file(t, header+rows("x", "1 1"))))
	if len(table.candidates) != 3 {
		t.Error("a CSV file, which has no digests, was pooled with a run")
	}

	_, err := Load(first, folder(t, record, nil))
	refused(t, err, "hold the same trials")
	edited := plan(2, 2, "y")
	edited.Tasks[1].Digest = "other"
	_, err = Load(first, folder(t, edited, nil))
	refused(t, err, `the task "t1" differs`)
	edited = plan(2, 2, "x")
	edited.Harnesses[0].Digest = "other"
	_, err = must(Load(first, folder(t, edited, nil))).Analyze(Options{Baseline: "x"})
	refused(t, err, "give one of those in full")
}

func TestRacedGetNoVerdict(t *testing.T) {
	t.Parallel()
	for _, raced := range []bool{false, true} {
		r := plan(30, 1, "none", "early", "x")
		r.Race = raced
		other := plan(30, 1, "none")
		dir := folder(t, r, func(r *trial.Result) bool { return r.Harness != "early" || r.Task == "t0" })
		a := analyze(Options{}, dir, folder(t, other, nil)) // With two inputs, the analysis has no Course.
		i := slices.IndexFunc(a.Comparisons, func(c Comparison) bool { return c.Harness == "x" })
		if c := a.Comparisons[i]; (c.Finding == Raced) != raced || (c.P == nil) != raced || (len(a.Winners) == 0) != raced {
			t.Errorf("raced %v: %+v", raced, c)
		}
		if last := a.Leaderboard[2]; (last.Harness == "early" && last.Partial) != raced {
			t.Errorf("raced %v: the last row is %+v", raced, last)
		}
	}
	a := analyze(Options{Race: true}, folder(t, plan(30, 2, "none", "x"), nil))
	if r := a.Race; r.Winner != "x" || r.TrialsUsed != 16 || r.TrialsTotal != 120 || r.Dropped[0] != (Drop{"none", 8}) || len(a.Winners) > 0 {
		t.Errorf("%+v", r)
	}
}
