package evolve

import (
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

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

// trainingResult returns all of a candidate's trials on the training tasks so far.
func (e *Evolution) trainingResult(c *evolution.Candidate) (*eval.Result, error) {
	return eval.Read(e.path(runsDir, trainingRun(c)), c.Label(), e.ReleaseOracleOutput)
}
