package replay_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// long prints enough for the provider to cache, and for later turns to cost more than early ones.
const long = "seq 3000"

// outline returns the counts of a forecast, and a line for each episode.
func outline(f *replay.Forecast) []string {
	lines := []string{fmt.Sprintf("acts %d, never %d, unknown %d, faults %d, free %d", f.Acts, f.NeverActs, f.Unknown, f.Faults, f.Free)}
	place := func(a *replay.Act) string {
		if a == nil {
			return "-"
		}
		return fmt.Sprintf("%d.%d.%d %v %s", a.Step, a.Attempt, a.Turn, a.Hook, a.Kind)
	}
	for _, d := range f.Details {
		lines = append(lines, fmt.Sprintf("%s follows %s; %s; %s; %d calls", d.Task, d.Follows, place(d.FirstAct), place(d.Parting), d.Paid.ModelCalls))
	}
	return lines
}

func expect(t *testing.T, f *replay.Forecast, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outline(f)); diff != "" {
		t.Errorf("%s: %s", f.Harness, diff)
	}
}

func TestTheCostIsThatOfTheTurnsAfterTheFirstAct(t *testing.T) {
	t.Parallel()
	task := plays{"Sixth": {long, long, long, long, long, "echo spot", long, long}}
	o, firstSix := task.options(t, bare), task.options(t, bare)
	firstSix.Budget.MaxModelCalls = 6
	all, before := execute(t, o).Usage, execute(t, firstSix).Usage
	want := dollars(all) - dollars(before)

	f := forecast(t, o.Out, spotter)
	if math.Abs(dollars(f.Paid)-want) > 1e-9 || f.Paid.Tokens() != all.Tokens()-before.Tokens() || dollars(f.Unshared) != dollars(all) || f.Apportioned {
		t.Errorf("want $%v of %+v; got %+v", want, all, f)
	}
	if act := f.Details[0].FirstAct; act.Command != "echo spot" || act.Text != "Spotted." {
		t.Errorf("got %+v", act)
	}

	// Release 1.0.0 wrote no usage into a trace. The control shows that a share of the tokens would be far off, because of the cache.
	file := filepath.Join(f.Details[0].Trial, trace.File)
	must(0, os.WriteFile(file, regexp.MustCompile(`,"usage":{[^}]*}`).ReplaceAll(must(os.ReadFile(file)), nil), 0o644))
	f = forecast(t, o.Out, spotter)
	byTokens := dollars(all) * float64(f.Paid.Tokens()) / float64(all.Tokens())
	if !f.Apportioned || f.Paid.ModelCalls != 3 || math.Abs(dollars(f.Paid)/want-1) > 0.05 || math.Abs(byTokens/want-1) < 0.2 {
		t.Errorf("want about $%v, and $%v by tokens; got %+v", want, byTokens, f)
	}
}

func TestActsFaultsAndErrors(t *testing.T) {
	t.Parallel()
	tasks := plays{
		"Broken": {"true"}, "Quiet": {"date +%N", "true"}, "Twice": {"true", "echo spot", "echo late", "true"}, "Unlucky": {"true", "echo trip", "true"},
	}
	o := tasks.options(t, bare)
	must(0, os.WriteFile(o.Tasks+"/Broken/tests/test.sh", []byte("true"), 0o644)) // no reward, and so an error
	execute(t, o)
	f := forecast(t, o.Out, spotter)
	expect(t, f, "acts 1, never 1, unknown 1, faults 1, free 1",
		"Quiet follows none; -; -; 0 calls",
		"Twice follows none; 0.0.2 after_tool adds to an output; 0.0.2 after_tool adds to an output; 3 calls",
		"Unlucky follows none; -; 0.0.2 after_tool faults (panic); 0 calls")
	if f.LeftOut != 1 || !strings.Contains(f.Details[2].Fault.Text, "tripped") {
		t.Errorf("got %+v", f)
	}
}

func TestAHarnessFollowsTheCandidateThatItAgreesWithLongest(t *testing.T) {
	t.Parallel()
	for _, share := range []bool{false, true} {
		o := plays{"Twice": {"echo spot", long, long, long, "echo late", "true"}, "Unlucky": {"echo spot", long, "echo trip", "true"}}.options(t, bare, spotter)
		o.ShareReplies = share
		execute(t, o)
		// An act counts even if the followed candidate did the same. Past that candidate's fault, the bare agent's trial gives the cost.
		expect(t, forecast(t, o.Out, tweaked), "acts 2, never 0, unknown 0, faults 0, free 0",
			"Twice follows spotter; 0.0.1 after_tool adds to an output; 0.0.5 before_tool denies a call; 2 calls",
			"Unlucky follows spotter; 0.0.1 after_tool adds to an output; 0.0.3 after_tool goes on where the trial's harness faulted; 2 calls")
		expect(t, forecast(t, o.Out, "testdata/idle"), "acts 0, never 2, unknown 0, faults 0, free 2",
			"Twice follows none; -; -; 0 calls", "Unlucky follows none; -; -; 0 calls")
	}
}

func TestTheEstimateIsWhatARunPays(t *testing.T) {
	t.Parallel()
	tasks := plays{"Quiet": {long, "date +%N", long}, "Twice": {long, long, "echo spot", long, "echo late", long}}
	earlier := tasks.options(t, bare, spotter)
	execute(t, earlier)
	o := tasks.options(t, bare, "testdata/idle", spotter, tweaked)
	o.Reps = 2
	unshared := must(run.NewPreview(t.Context(), o, earlier.Out)).Estimate
	o.ShareReplies = true
	e := must(run.NewPreview(t.Context(), o, earlier.Out)).Estimate
	if unshared.Unshared != nil || !cmp.Equal(*e.Unshared, unshared.Spend) {
		t.Errorf("with sharing off it is %+v, and with it on %+v", unshared, e.Unshared)
	}
	got := execute(t, o)
	near := func(estimate run.Spend, real budget.Usage) bool {
		return math.Round(estimate.ModelCalls) == float64(real.ModelCalls) && math.Abs(estimate.Tokens/float64(real.Tokens())-1) < 0.02
	}
	// The cost depends on which trial warms the provider's cache for the others, so it is not compared with the run's.
	if !near(e.Spend, got.Paid) || !near(*e.Unshared, got.Usage) || *e.Cost == 0 || *e.Cost >= *e.Unshared.Cost {
		t.Errorf("the estimate was %+v of %+v, and the run paid %+v of %+v", e.Spend, e.Unshared, got.Paid, got.Usage)
	}
}

// Were it to follow, in each repetition, the draw that it agrees with longest, it would act only where it acts in both.
func TestTheLuckierOfTwoIndependentDrawsIsNotChosen(t *testing.T) {
	t.Parallel()
	o := plays{"Toss": {"[ $((RANDOM % 2)) = 0 ] && echo sp''ot"}}.options(t, bare, "../../../examples/harnesses/clip")
	o.Reps = 16
	execute(t, o)
	spots := func(candidate string) (n int) {
		for _, file := range must(filepath.Glob(filepath.Join(o.Out, "trials", candidate, "Toss/*", trace.File))) {
			if bytes.Contains(must(os.ReadFile(file)), []byte(`"output":"spot`)) {
				n++
			}
		}
		return n
	}
	f := forecast(t, o.Out, spotter)
	for _, d := range f.Details {
		if d.Follows != f.Details[0].Follows || f.Acts != spots(d.Follows) {
			t.Fatalf("none has %d spots, and clip %d; got %q", spots(bare), spots("clip"), outline(f))
		}
	}
}

func TestStepsAttemptsAndEffects(t *testing.T) {
	t.Parallel()
	o := plays{"First": {"true", "true"}, "Second": {"true", "echo spot", "true"}}.options(t, bare)
	o.Tasks, o.Grant = t.TempDir(), nil
	must(0, files.Tree{
		"task.toml": []byte("[[steps]]\nname = 'one'\n[[steps]]\nname = 'two'"), "tests/test.sh": []byte(passes),
		"steps/one/instruction.md": []byte("First"), "steps/two/instruction.md": []byte("Second"),
	}.Write(o.Tasks+"/steps"))
	execute(t, o)
	expect(t, forecast(t, o.Out, spotter), "acts 1, never 0, unknown 0, faults 0, free 0",
		"steps follows none; 2.0.2 after_tool adds to an output; 2.0.2 after_tool adds to an output; 2 calls")
	f := forecast(t, o.Out, "../../../examples/harnesses/briefing")
	expect(t, f, "acts 1, never 0, unknown 0, faults 0, free 0", "steps follows none; 1.0.0 start runs a command; 1.0.0 start runs a command; 7 calls")
	if !cmp.Equal(f.Needs, []abi.Effect{abi.EffectExec}) {
		t.Errorf("it needs %v", f.Needs)
	}

	o = plays{"Work": {"true", "echo spot", "true"}}.options(t, "testdata/twice")
	execute(t, o)
	expect(t, forecast(t, o.Out, "testdata/twice"), "acts 1, never 0, unknown 0, faults 0, free 1", "Work follows twice; 0.0.0 start makes an attempt; -; 0 calls")
	h := load(t, "testdata/twice")
	h.Memory = new("spot")
	expect(t, must(replay.Runs(t.Context(), o.Out, h)), "acts 1, never 0, unknown 0, faults 0, free 0",
		"Work follows twice; 0.0.0 start makes an attempt; 0.2.2 after_tool adds to an output; 2 calls")
}
