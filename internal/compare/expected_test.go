package compare

import (
	"fmt"
	"strings"
	"testing"
)

// numbered returns CSV rows for the tasks numbered from to to-1. Each task gets the trials in reps, written as REP:REWARD.
func numbered(harness string, from, to int, reps string) (text string) {
	for task := from; task < to; task++ {
		for rep := range strings.FieldsSeq(reps) {
			text += fmt.Sprintf("%s,t%d,%s\n", harness, task, strings.Replace(rep, ":", ",", 1))
		}
	}
	return text
}

func TestHoles(t *testing.T) {
	t.Parallel()
	none := header + numbered("none", 0, 12, "1:0 2:1 3:0 4:1 5:0")
	for name, c := range map[string]struct {
		x       string
		missing int
		want    Finding
		uneven  bool
	}{
		"failures left out":   {numbered("x", 0, 12, "2:1 4:1"), 36, Unresolved, true},
		"others on each task": {numbered("x", 0, 4, "1:1 2:1") + numbered("x", 4, 8, "3:1 4:1") + numbered("x", 8, 12, "1:1 5:1"), 36, Unresolved, true},
		"fewer repetitions":   {numbered("x", 0, 12, "1:1 2:1"), 0, Better, true},
		"fewer, less a row":   {numbered("x", 0, 11, "1:1 2:1") + numbered("x", 11, 12, "2:1"), 1, Better, true},
		"counted from 0":      {numbered("x", 0, 12, "0:1 1:1 2:1 3:1 4:1"), 0, Better, false},
		"counted on":          {numbered("x", 0, 12, "6:1 7:1 8:1 9:1 10:1"), 0, Better, false},
	} {
		a := analyze(Options{}, file(t, none+c.x))
		uneven := strings.Contains(strings.Join(a.Warnings, ""), "different numbers of repetitions on 12 tasks, such as 2 and 5 on t0")
		if x, base := rowOf(a, "x"), rowOf(a, "none"); x.Missing != c.missing || base.Missing != 0 || a.Comparisons[0].Finding != c.want || uneven != c.uneven {
			t.Errorf("%s: %d and %d missing, %s, %q", name, x.Missing, base.Missing, a.Comparisons[0].Finding, a.Warnings)
		}
	}
	both := numbered("none", 0, 1, "1:0 2:0 3:0") + numbered("x", 0, 1, "1:0 2:0 3:0") + numbered("none", 1, 2, "1:0 2:0") + numbered("x", 1, 2, "2:0 3:0")
	if g := analyze(Options{}, file(t, header+both)).Comparisons[0].Gaps; g == nil || g.Trials != 2 {
		t.Errorf("each side lacks a row that the other has: %+v", g)
	}
	if r := analyze(Options{Race: true}, file(t, none+numbered("x", 0, 12, "2:1 4:1"))).Race; len(r.Leaders) != 2 || r.Unknown != 36 {
		t.Errorf("a race did not meet the holes in their places: %+v", r)
	}
}

func TestRaceCountsOnlyRealTrials(t *testing.T) {
	t.Parallel()
	const more = "2:0 3:0 4:0 5:0"
	none := header + numbered("none", 0, 20, "1:0") + numbered("none", 0, 1, more)
	a := analyze(Options{Race: true}, file(t, none+numbered("x", 0, 20, "1:0")+numbered("x", 0, 1, more)))
	if r := a.Race; r.TrialsUsed != 44 || r.TrialsTotal != 48 || r.Unknown != 0 || r.Winner != "none" {
		t.Errorf("%+v", r)
	}
	if !strings.HasPrefix(a.Verdict, "The race ends in a tie of none, x, using 44 of 48") {
		t.Error(a.Verdict)
	}
	r := analyze(Options{Race: true}, file(t, none+numbered("x", 0, 20, "1:1")+numbered("x", 0, 1, more))).Race
	if r.TrialsUsed != 16 || r.TrialsTotal != 48 || len(r.Leaders) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestNoSpreadIsNotCertainty(t *testing.T) {
	t.Parallel()
	a := analyze(Options{}, file(t, header+rows("x", "1 1")+rows("y", "1 0")+rows("none", "0 0")+rows("same", "0 0")))
	for _, r := range a.Leaderboard {
		if *r.Low < 0 || *r.High > 1 || *r.High-*r.Low < 0.8 {
			t.Errorf("%s: %v to %v", r.Harness, *r.Low, *r.High)
		}
	}
	if y := a.Comparisons[1]; *y.Low != -1 || *y.High != 1 {
		t.Errorf("y differs by %v to %v", *y.Low, *y.High)
	}
	if low, _ := a.Comparisons[2].Interval(); low != nil {
		t.Errorf("same has an interval from %v", *low)
	}
	if low, _ := a.Comparisons[0].Interval(); low != nil {
		t.Errorf("x has an interval from %v", *low)
	}
	if c := a.Comparisons[2]; *c.P != 1 || [4]float64{*c.Diff, *c.SE, *c.Low, *c.High} != [4]float64{} {
		t.Errorf("%+v", c)
	}
}
