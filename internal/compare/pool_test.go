package compare

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// call returns the plan of a call of eval on the tasks from first up to end.
func call(module string, first, end int) runfolder.Record {
	r := plan(end, 1, "candidate")
	r.Tasks, r.Harnesses[0].Digest = r.Tasks[first:], "sha256:"+module
	return r
}

// scores gives each trial this reward, and an episode that is named after its task and episodes.
func scores(reward float64, episodes string) func(*trial.Result) bool {
	return func(r *trial.Result) bool {
		*r.Reward, r.Episode, r.Acts = reward, r.Task+episodes, episodes
		return true
	}
}

// addRun writes a run into the folder of many runs at dir, and returns the run's folder.
func addRun(t testing.TB, dir, name string, r runfolder.Record, edit func(*trial.Result) bool) string {
	path := filepath.Join(dir, "runs", name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.Rename(folder(t, r, edit), path))
	return path
}

func TestCallsOfEvalArePooledByModule(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	addRun(t, dir, "z", call("aa", 0, 8), scores(0, "seed"))
	addRun(t, dir, "a", call("bb", 0, 5), scores(1, "new"))
	addRun(t, dir, "b", call("bb", 3, 8), scores(1, "new")) // It scores two episodes again.
	must(0, os.Mkdir(filepath.Join(dir, "runs", "starting"), 0o755))
	a := analyze(Options{}, dir)
	best, c := rowOf(a, "candidate-bb"), a.Comparisons[0]
	if best.Trials != 8 || *best.Cost != 16*budget.Dollar || *best.Paid != 10*budget.Dollar {
		t.Errorf("%+v", best)
	}
	if c.Baseline != "candidate-aa" || c.Finding != Better || !c.Acted.Shared || c.Acted.Episodes != 8 {
		t.Errorf("%+v", c)
	}
	warns(t, a, "tasks that the loop never saw")

	addRun(t, dir, "c", call("bb", 0, 8), scores(0, "drawn again"))
	if best := rowOf(analyze(Options{}, dir), "candidate-bb"); best.Trials != 16 || *best.Mean != 0.5 {
		t.Errorf("with new episodes: %+v", best)
	}
}

func TestACallThatIsMadeAgainIsARetry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	addRun(t, dir, "a", call("aa", 0, 3), func(r *trial.Result) bool {
		r.Status, r.Reward = trial.Error, nil
		r.Reason = map[string]string{"t0": "the provider failed", "t1": "interrupted"}[r.Task]
		return r.Task != "t2"
	})
	addRun(t, dir, "b", call("aa", 0, 3), nil)
	if r := rowOf(analyze(Options{}, dir), "candidate"); r.Trials != 3 || r.Errors+r.Missing != 0 || *r.Discarded != 1 {
		t.Errorf("%+v", r)
	}
}

func TestAPoolKeepsApartWhatDiffers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, change := range []func(*runfolder.Record){
		func(*runfolder.Record) {},
		func(r *runfolder.Record) { r.MaxModelCalls = 7 },
		func(r *runfolder.Record) { r.Harnesses[0].Digest, r.Tasks[0].Digest = "bb", "edited" },
		func(r *runfolder.Record) { r.Harnesses[0].Digest, r.Split = "cc", task.Train },
	} {
		r := call("aa", 0, 2)
		r.Split = task.Validation
		change(&r)
		addRun(t, dir, fmt.Sprint(i), r, scores(1, fmt.Sprint(i)))
	}
	a := analyze(Options{}, dir)
	if want := []string{"candidate-aa (set-up 2) candidate-aa", "candidate-bb candidate-aa"}; !slices.Equal(pairsOf(a), want) || a.Comparisons[0].Acted.Shared {
		t.Errorf("%+v", a.Comparisons)
	}
	for _, want := range []string{"--split train for those of 1 other run", "different budgets", "t0 (version 2)", "cannot be set side by side"} {
		warns(t, a, want)
	}
	if got := must(LoadFolder(dir, Selection{Split: "train"})).labels(); !slices.Equal(got, []string{"candidate"}) {
		t.Errorf("on the training split: %q", got)
	}
	_, err := LoadFolder(dir, Selection{Split: "test"})
	refused(t, err, "holds no trials for --split test")
	_, err = Load(dir, filepath.Join(dir, "runs", "0"))
	refused(t, err, "hold the same trials")
}

func TestASearchsRunsGetNoVerdict(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seed, other := plan(8, 2, "c0"), plan(8, 2, "c3")
	other.Harnesses[0].Digest = "other"
	runs := []string{
		addRun(t, dir, "c0-train", seed, scores(0, "seed")),
		addRun(t, dir, "c3-train", other, func(r *trial.Result) bool { return scores(1, "new")(r) && r.Rep == 2 }),
	}
	if r := rowOf(analyze(Options{}, runs...), "c3"); r.Missing != 8 {
		t.Errorf("outside an evolution: %+v", r)
	}
	must(0, os.WriteFile(filepath.Join(dir, "evolution.json"), nil, 0o644))
	a := analyze(Options{}, runs...)
	if c := a.Comparisons[0]; c.Finding != Raced || *c.Diff != 1 || c.Acted.Of != 8 || rowOf(a, "c3").Missing != 0 || len(a.Winners)+len(a.Warnings) != 0 {
		t.Errorf("%+v", a)
	}
}

func BenchmarkAFolderOfEval(b *testing.B) {
	dir := b.TempDir()
	for i := range 500 {
		addRun(b, dir, fmt.Sprint(i), call(fmt.Sprintf("%08d", i), 0, 40), func(r *trial.Result) bool {
			return scores(float64((i+len(r.Task)*int(r.Task[1]))%3/2), fmt.Sprint(i))(r)
		})
	}
	for b.Loop() {
		analyze(Options{}, dir)
	}
}
