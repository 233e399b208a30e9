package trial

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// StepsDir holds, in a trial's folder, the files of each step but the last that was played.
const StepsDir = "steps"

// JournalFile is the caller's, in a trial's folder. It stays where it is from step to step.
const JournalFile = "journal.jsonl"

// A StepResult is the grade of one step.
type StepResult struct {
	Name    string             `json:"name"`
	Reward  float64            `json:"reward"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
	EndedBy string             `json:"ended_by"`
	Reason  string             `json:"reason,omitempty"`
}

// at is the index of the step under way, or of the last.
func (t *Trial) at() int { return min(len(t.Result.Steps), len(t.Task.Steps)-1) }

func (t *Trial) step() *task.Step { return &t.Task.Steps[t.at()] }

// shelve moves the files of the step before out of the way, and returns its work.
func (t *Trial) shelve(dir string) (workspace.Changes, error) {
	if t.at() == 0 {
		return workspace.Changes{}, nil
	}
	shelf := filepath.Join(dir, StepsDir, fmt.Sprint(t.at()))
	entries, err := os.ReadDir(dir)
	if err == nil {
		err = os.MkdirAll(shelf, 0o755)
	}
	for _, e := range entries {
		if name := e.Name(); err == nil && name != StepsDir && name != JournalFile {
			err = os.Rename(filepath.Join(dir, name), filepath.Join(shelf, name))
		}
	}
	if err != nil {
		return workspace.Changes{}, err
	}
	return workspace.Load(shelf)
}

// score takes in a step's verdict, and gives the trial its status unless another step follows.
func (t *Trial) score() {
	r, v, step := &t.Result, t.Verdict, t.step()
	reward, rewards := v.Reward, v.Rewards
	if step.Name != "" {
		r.Steps = append(r.Steps, StepResult{step.Name, v.Reward, v.Rewards, r.EndedBy, t.Episode.Secrets.Redact(r.Reason)})
		if len(r.Steps) < len(t.Task.Steps) {
			if passes(step, v) {
				return
			}
			r.addReason(fmt.Sprintf("the step %s fell short of its min_reward, so the later ones did not run", step.Name))
		}
		reward, rewards = t.total()
	}
	r.Status, r.Reward, r.Rewards, t.Receipt.Phase = Graded, &reward, rewards, PhaseDone
}

func passes(step *task.Step, v oracle.Verdict) bool {
	for name, least := range step.MinReward {
		got, ok := v.Rewards[name]
		if !ok && name == "reward" {
			got, ok = v.Reward, true
		}
		if !ok || got < least {
			return false
		}
	}
	return true
}

// total counts a step that did not run as 0, so that failing early is never worth more than failing late.
func (t *Trial) total() (reward float64, rewards map[string]float64) {
	steps := append(slices.Clone(t.Result.Steps), make([]StepResult, len(t.Task.Steps)-len(t.Result.Steps))...)
	if t.Task.FinalStepOnly {
		steps = steps[len(steps)-1:]
	}
	mean := func(of func(StepResult) float64) float64 {
		var all []float64
		for _, s := range steps {
			all = append(all, of(s))
		}
		return oracle.Mean(all)
	}
	rewards = map[string]float64{}
	for _, s := range steps {
		maps.Copy(rewards, s.Rewards)
	}
	for name := range rewards {
		rewards[name] = mean(func(s StepResult) float64 { return s.Rewards[name] })
	}
	return mean(func(s StepResult) float64 { return s.Reward }), rewards
}

// EpisodeDirs returns the folder of each step that a trial has played, in order. The last is its own.
func EpisodeDirs(dir string) (dirs []string) {
	for step := 1; ; step++ {
		shelf := dir + "/" + StepsDir + "/" + fmt.Sprint(step) // not joined, which would cancel dots against a link
		if _, err := os.Stat(shelf); err != nil {
			return append(dirs, dir)
		}
		dirs = append(dirs, shelf)
	}
}
