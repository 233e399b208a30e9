package evolve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// historyDir is all of the evolution's folder that a proposer sees. Only publish writes it, and only from training runs.
const historyDir = "history"

// publish adds a settled candidate to the history, and fills in its Training.
func (e *Evolution) publish(c *evolution.Candidate) (err error) {
	var about strings.Builder
	fmt.Fprintf(&about, "candidate: %s\nstatus: %s\n", c.Label(), c.Status)
	if c.Parent != nil {
		fmt.Fprintf(&about, "parent: %s\n\n%s\n\nHypothesis:\n%s\n", evolution.Label(*c.Parent), c.Reason, c.Hypothesis)
	}
	result := new(eval.Result)
	if c.Status != evolution.Refused && c.Status != evolution.Duplicate {
		if result, err = eval.Read(e.path(runsDir, trainingRun(c)), c.Label(), e.ReleaseOracleOutput); err != nil {
			return err
		}
		c.Training, c.MemoryDigest = e.trainingOf(result), result.MemoryDigest
		fmt.Fprintf(&about, "\nOn the training tasks:\n%s", result.Feedback)
	}
	files := files.Tree{"about.txt": []byte(about.String())}
	if source, err := build.Source(e.sourceDir(c.Number)); err == nil { // one that was refused unread has none
		files.Add("source", source)
	}
	if result.Memory != "" {
		if files["memory"], err = os.ReadFile(result.Memory); err != nil {
			return err
		}
	}
	return replaceDir(e.path(historyDir, c.Label()), e.path("candidates", c.Label(), "history.part"), func(dir string) error {
		if err := files.Write(dir); err != nil {
			return err
		}
		for _, t := range result.Trials {
			if err := linkTraces(t, filepath.Join(dir, "traces")); err != nil {
				return err
			}
		}
		return nil
	})
}

// linkTraces shows those of a trial's steps and attempts, as in TASK/rep-1-reward-0-step-2-attempt-1.jsonl.
func linkTraces(t eval.Trial, to string) error {
	if t.Trace == "" {
		return nil
	}
	from := filepath.Dir(t.Trace)
	to = filepath.Join(to, filepath.Base(filepath.Dir(from))) // the task's name, as the run has escaped it
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, part := range episode.Parts(trial.EpisodeDirs(from)) {
		name := fmt.Sprintf("rep-%d-reward-%g", t.Rep, *t.Reward)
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

func (e *Evolution) trainingOf(r *eval.Result) *evolution.Training {
	if len(r.Trials) == 0 {
		return nil
	}
	t := &evolution.Training{Mean: *r.Score, Whole: len(r.Trials) == e.sizes[training]*e.Reps, Tasks: map[string]float64{}, Trials: len(r.Trials), Usage: r.Usage}
	rewards := map[string][]float64{}
	for _, one := range r.Trials {
		rewards[one.Task] = append(rewards[one.Task], *one.Reward)
	}
	for name, all := range rewards {
		t.Tasks[name] = stats.Mean(all)
	}
	return t
}
