package evolve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// historyDir is the only folder of the evolution that the proposer sees. addToHistory fills it, with no validation or test data.
const historyDir = "history"

// addToHistory writes a finished candidate's outcome, source, memory and training traces for later proposers to read. It also sets
// the candidate's Training and MemoryDigest.
func (e *Evolution) addToHistory(c *evolution.Candidate) (err error) {
	about := fmt.Appendf(nil, "candidate: %s\nstatus: %s\n", c.Label(), c.Status)
	if c.Parent != nil {
		about = fmt.Appendf(about, "parent: %s\n\n%s\n\nHypothesis:\n%s\n", evolution.Label(*c.Parent), c.Reason, c.Hypothesis)
	}
	result := new(eval.Result)
	if c.Status != evolution.Refused && c.Status != evolution.Duplicate {
		if result, err = eval.Read(e.path(runsDir, trainingRun(c)), c.Label(), e.ReleaseOracleOutput); err != nil {
			return err
		}
		if c.Training, err = trainingOf(result); err != nil {
			return err
		}
		c.MemoryDigest = result.MemoryDigest
		about = fmt.Appendf(about, "\nOn the training tasks:\n%s", result.Feedback)
	}
	tree := files.Tree{"about.txt": about}
	if source, err := build.Source(e.sourceDir(c.Number)); err == nil { // Source that could not be read was never stored.
		tree.Add("source", source)
	}
	if result.Memory != "" {
		if tree["memory"], err = os.ReadFile(result.Memory); err != nil {
			return err
		}
	}
	return replaceDir(e.path(historyDir, c.Label()), e.path("candidates", c.Label(), "history.part"), func(dir string) error {
		for _, t := range result.Trials {
			if err := linkTraces(t, filepath.Join(dir, "traces")); err != nil {
				return err
			}
		}
		return tree.Write(dir)
	})
}

// linkTraces hard-links the trace of each step and attempt of a trial, as in TASK/rep-1-reward-0-step-2-attempt-1.jsonl.
func linkTraces(t eval.Trial, to string) error {
	if t.Trace == "" {
		return nil
	}
	from := filepath.Dir(t.Trace)
	to = filepath.Join(to, filepath.Base(filepath.Dir(from))) // The run has already made the task's name safe for a path.
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, part := range episode.Parts(trial.EpisodeDirs(from)) {
		name := fmt.Sprintf("rep-%d-reward-%g", t.Rep, *t.Score)
		if part.Step > 0 {
			name += fmt.Sprint("-step-", part.Step)
		}
		if part.Attempt > 0 {
			name += fmt.Sprint("-attempt-", part.Attempt)
		}
		if err := os.Link(filepath.Join(part.Dir, trace.File), filepath.Join(to, name+".jsonl")); err != nil {
			return err
		}
	}
	return nil
}

// trainingOf sums up a candidate's training run. Each task counts once in the mean, since a race plays some less often.
func trainingOf(r *eval.Result) (*evolution.Training, error) {
	if len(r.Trials) == 0 {
		return nil, nil
	}
	planned, err := trialsToTheEnd(r.Run)
	if err != nil {
		return nil, err
	}
	rewards, means := map[string][]float64{}, map[string]float64{}
	for _, t := range r.Trials {
		rewards[t.Task] = append(rewards[t.Task], *t.Score)
	}
	var inOrder []float64 // A sum in a map's order could round differently each time.
	for _, name := range slices.Sorted(maps.Keys(rewards)) {
		means[name] = stats.Mean(rewards[name])
		inOrder = append(inOrder, means[name])
	}
	return &evolution.Training{
		Mean: stats.Mean(inOrder), Whole: len(r.Trials) == planned, Tasks: means, Trials: len(r.Trials), Usage: r.Usage,
		Doubtful: r.Doubtful, Discarded: r.DiscardedTries,
	}, nil
}

// trialsToTheEnd returns how many trials a candidate has if it plays the run in dir to the end: all that a race did not pass over.
func trialsToTheEnd(dir string) (int, error) {
	stored, err := runfolder.Open(dir)
	if err != nil {
		return 0, err
	}
	planned := len(stored.Tasks) * stored.Reps
	if !stored.Race {
		return planned, nil
	}
	course, err := stored.Course()
	if err != nil {
		return 0, err
	}
	return planned - course.Skipped(), nil
}

// exportWinner writes the best candidate's source, module and memory to the folder named winner.
func (e *Evolution) exportWinner(ctx context.Context) error {
	winner := e.state.Candidates[e.state.Incumbent]
	source, err := build.Source(e.sourceDir(winner.Number))
	if err != nil {
		return err
	}
	tree := files.Tree{}
	tree.Add("source", source)
	if tree["winner.wasm"], err = e.Builder.Build(ctx, e.moduleFile(winner.Number)); err != nil {
		return err
	}
	if winner.MemoryDigest != "" {
		if tree["memory"], err = os.ReadFile(e.path(historyDir, winner.Label(), "memory")); err != nil {
			return err
		}
	}
	return replaceDir(e.path("winner"), e.path("winner.part"), tree.Write)
}

// replaceDir has fill write the folder temp, syncs that to the disk, and moves it to dir. A failure leaves dir as it was.
func replaceDir(dir, temp string, fill func(string) error) error {
	old := temp + ".old"
	if err := errors.Join(os.RemoveAll(temp), os.RemoveAll(old)); err != nil { // A killed process may have left these folders.
		return err
	}
	if err := os.MkdirAll(temp, 0o755); err != nil {
		return err
	}
	if err := fill(temp); err != nil {
		return err
	}
	if err := files.Sync(temp); err != nil {
		return err
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := files.Move(temp, dir); err != nil {
		_ = os.Rename(old, dir) // This fails harmlessly if dir did not exist before.
		return err
	}
	return os.RemoveAll(old)
}
