package evolve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// Both candidates pass six tasks, whose second repetition the race passes over. Each passes one of the other two.
func TestTasksThatARacePlayedLessCountInFull(t *testing.T) {
	t.Parallel()
	run := runfolder.Folder{Dir: t.TempDir(), Record: runfolder.Record{
		Format: runfolder.Format, Reps: 2, Race: true, RaceRule: race.Latest, Candidates: []runfolder.Candidate{{Label: "c0"}, {Label: "c1"}},
	}}
	for _, name := range "abcdefgh" {
		run.Tasks = append(run.Tasks, runfolder.TaskRecord{Name: string(name)})
	}
	must(0, files.SaveJSON(filepath.Join(run.Dir, "run.json"), run.Record))
	race.New(race.Latest, 2, 8, 2, 0).Play(func(c race.Cell) (float64, bool) {
		r := trial.Result{Harness: run.Candidates[c.Candidate].Label, Task: run.Tasks[c.Task].Name, Rep: c.Rep, Status: trial.Graded, Reward: new(1.0)}
		if c.Task == c.Candidate {
			*r.Reward = 0
		}
		dir := run.TrialDir(r.Harness, r.Task, r.Rep)
		must(0, os.MkdirAll(dir, 0o755))
		must(0, files.SaveJSON(filepath.Join(dir, trial.ResultFile), r))
		return *r.Reward, true
	})
	if got := must(trainingOf(must(eval.Read(run.Dir, "c1", false)))); got.Trials != 10 || got.Mean != 0.875 || !got.Whole {
		t.Errorf("got %+v", got)
	}
}
