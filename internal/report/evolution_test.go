package report

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestAnEvolutionShowsDoubtsAndRetries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := evolution.State{Format: evolution.Format, Trials: map[string]int{}, Candidates: []*evolution.Candidate{
		{Status: evolution.Seed, Training: &evolution.Training{Whole: true}},
		{Number: 1, Parent: new(0), Training: &evolution.Training{Doubtful: 3, Discarded: 2}, Validation: &evolution.Validation{Doubtful: 4}},
	}}
	must(t, s.Save(dir))
	page := contents(t, write(t, Options{Run: dir, Public: true}))["index.html"]
	if !regexp.MustCompile(`(?s)Doubtful passes.*Discarded tries.*id="c0".*>0<.*>0<.*id="c1".*>7<.*>2<`).MatchString(page) {
		t.Errorf("got %s", page)
	}
}

// storeIn stores a run in the folder of many runs at dir. Each module's digest is its name after prefix.
func storeIn(t *testing.T, dir, name, prefix string, record runfolder.Record, fill func(*trial.Result, string) []byte) {
	t.Helper()
	for i, h := range record.Harnesses {
		record.Harnesses[i].Digest = prefix + h.Name
	}
	must(t, os.MkdirAll(filepath.Join(dir, "runs"), 0o755))
	must(t, os.Rename(store(t, record, fill), filepath.Join(dir, "runs", name)))
}

// storeEvolution stores an evolution in which c1 is kept and wins, c2 is dropped, and c3 is a probe.
func storeEvolution(t *testing.T) string {
	t.Helper()
	dir, tasks := t.TempDir(), names("task", 8)
	for _, label := range []string{"c0", "c1", "c2", "c3"} {
		storeIn(t, dir, label+"-train", "", plan([]string{label}, tasks, 1), nil)
		put(t, filepath.Join(dir, "candidates", label, "source", "harness.py"), []byte("# PRIVATE "+label+"\n"))
	}
	draft := plan([]string{"draft"}, tasks, 1)
	draft.Split = "train"
	storeIn(t, dir, "c2-draft-1", "", draft, nil)
	storeIn(t, dir, "test-1", "", plan([]string{"c0", "c1"}, tasks, 1), func(r *trial.Result, _ string) []byte {
		if r.Harness == "c0" {
			r.Reward = new(0.0)
		}
		return nil
	})
	analysis, err := evolution.AnalyzeTest(dir, 1)
	must(t, err)
	worth := &evolution.Worth{Reward: evolution.Estimate{Mean: 0.08, SD: 0.02}, Cost: evolution.Estimate{Mean: 0.25, SD: 0.05}, Trials: 40}
	s := evolution.State{
		Format: evolution.Format, Trials: map[string]int{}, Incumbent: 1, Openings: []*evolution.Opening{{Winner: 1, Analysis: analysis}},
		Candidates: []*evolution.Candidate{
			{Status: evolution.Seed},
			{Number: 1, Parent: new(0), Status: evolution.Promoted, Changes: []int{1}, Worth: worth, Standing: worth, Hypothesis: "PRIVATE idea" + hostile},
			{Number: 2, Parent: new(0), Status: evolution.Lost, Changes: []int{2}, ValidationFault: "PRIVATE fault" + hostile},
			{Number: 3, Parent: new(1), Status: evolution.NotPromoted, Changes: []int{1, 2}, Origin: evolution.Mixed},
		},
	}
	must(t, s.Save(dir))
	return dir
}

func TestAnEvolutionShowsItsChangesAndTrials(t *testing.T) {
	t.Parallel()
	dir, out := storeEvolution(t), filepath.Join(t.TempDir(), "report")
	pages := contents(t, write(t, Options{Run: dir, Out: out}))
	for name, pattern := range map[string]string{
		"index.html":              `verdict won.*href="test/index.html".*Against the baseline.*>kept<.*8\.0 ± 3\.9.*25% ± 10%.*PRIVATE idea.*dropped: worse.*1 mix of`,
		"candidates/2.html":       `PRIVATE fault.*<ins>&#43;# PRIVATE c2`,
		"train/index.html":        `href="../index.html".*3 candidates.*get no verdict`,
		"test/trials/8-2-1.html":  `href="../../index.html".*c1`,
		"train/trials/8-3-1.html": `c2`,
	} {
		if !regexp.MustCompile("(?s)" + pattern).MatchString(pages[name]) {
			t.Errorf("%s does not match %s:\n%s", name, pattern, pages[name])
		}
	}
	for name, page := range pages {
		if strings.Contains(page, "<img") || strings.Contains(page, "\u202e") || strings.Contains(page, ">c3<") || strings.Contains(page, "If a loop") {
			t.Errorf("%s has markup of the proposer's, lists a probe, or doubts the final test", name)
		}
	}
	for name, page := range contents(t, write(t, Options{Run: dir, Out: out, Public: true})) {
		if strings.Contains(page, "PRIVATE") || strings.Contains(name, "trials/") {
			t.Errorf("the public report has %s: %s", name, page)
		}
	}
}

func TestAFolderOfEvalIsOneReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, name := range []string{"first", "second", "third"} {
		record := plan([]string{"candidate"}, []string{"task"}, 1)
		record.CreatedAt = time.Unix(int64(i), 0)
		storeIn(t, dir, name, []string{"aa", "bb", "bb"}[i], record, func(r *trial.Result, _ string) []byte {
			r.Reason = "from the " + name
			if name == "second" {
				r.From = &trial.Origin{Harness: "candidate", Trial: "runs/first/trials/candidate/task/1", Whole: true}
			}
			return nil
		})
	}
	pages := contents(t, write(t, Options{Run: dir}))
	if !strings.Contains(pages["index.html"], "2 candidates × 1 task × up to 2 repetitions · 3 trials") ||
		!strings.Contains(pages["trials/1-2-1.html"], `href="1-1-1.html"`) || !strings.Contains(pages["trials/1-2-2.html"], "from the third") {
		t.Errorf("got %v", pages)
	}
}
