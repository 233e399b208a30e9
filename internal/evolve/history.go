package evolve

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// historyDir is the only folder of the evolution that the proposer sees. addToHistory fills it, with no validation or test data.
const historyDir = "history"

// updateHistory adds the candidates that have been tried to the history. It is called before each proposal, and at the end.
func (e *Evolution) updateHistory() error {
	e.historyMu.Lock()
	defer e.historyMu.Unlock()
	for _, c := range e.snapshot().Candidates {
		if !c.Status.Settled() || c.IsProbe() {
			continue
		}
		if err := e.addToHistory(c); err != nil {
			return fmt.Errorf("adding %s to the history: %w", c.Label(), err)
		}
	}
	return nil
}

// addToHistory writes a finished candidate's outcome, source, memory and training traces for later proposers to read.
func (e *Evolution) addToHistory(c *evolution.Candidate) (err error) {
	about := fmt.Appendf(nil, "candidate: %s\nstatus: %s\n", c.Label(), c.Status)
	if c.Parent != nil {
		about = fmt.Appendf(about, "parent: %s\n\n%s\n\nHypothesis:\n%s\n", evolution.Label(*c.Parent), c.Reason, c.Hypothesis)
	}
	result := new(eval.Result)
	if c.Status != evolution.Refused && c.Status != evolution.Duplicate {
		if result, err = e.trainingResult(c); err != nil {
			return err
		}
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
