package trial

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// StepsDir is the subfolder of a trial's folder that holds the files of each step before the latest.
const StepsDir = "steps"

// stepIndex returns the index of the current step, or of the last step once all have been graded.
func (t *Trial) stepIndex() int { return min(len(t.Result.Steps), len(t.Task.Steps)-1) }

func (t *Trial) step() *task.Step { return &t.Task.Steps[t.stepIndex()] }

// episodeTask returns the parts of a step that its episode may see, which exclude the tests and the solution.
func (t *Trial) episodeTask(step *task.Step) episode.Task {
	public := episode.Task{
		Instruction: step.Instruction, RootFS: t.RootFS.Agent, User: step.AgentUser, Env: t.Task.Env, Setup: step.Setup,
		Ready: (*episode.HealthCheck)(step.EnvironmentHealth), SetUpDone: (*episode.HealthCheck)(step.Health),
		MCPServers: t.Task.MCPServers, SkillsDir: t.Task.SkillsDir,
	}
	if step.Files != "" {
		public.Files, public.FilesDigest = step.StageFiles, digest.Of("step", step.Manifest.Digest(), strconv.FormatBool(step.Setup))
	}
	return public
}

// setAsideLastStep moves the previous step's files into [StepsDir], and returns that step's change set.
func (t *Trial) setAsideLastStep(dir string) (workspace.Changes, error) {
	if t.stepIndex() == 0 {
		return workspace.Changes{}, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return workspace.Changes{}, err
	}
	aside := filepath.Join(dir, StepsDir, strconv.Itoa(t.stepIndex()))
	if err := os.MkdirAll(aside, 0o755); err != nil {
		return workspace.Changes{}, err
	}
	for _, e := range entries {
		if isTrialsOwn(e.Name()) {
			continue
		}
		if err := os.Rename(filepath.Join(dir, e.Name()), filepath.Join(aside, e.Name())); err != nil {
			return workspace.Changes{}, err
		}
	}
	return workspace.Load(aside)
}

// isTrialsOwn reports whether a name in a trial's folder belongs to the whole trial, and not to its latest step.
func isTrialsOwn(name string) bool { return name == StepsDir || name == JournalFile }

func meetsMinReward(step *task.Step, v oracle.Verdict) bool {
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

// meanOverSteps averages the steps' rewards, or takes the last step's if the task says so. A step that did not run counts as 0, so
// that failing early is never worth more than failing late.
func meanOverSteps(t *task.Task, graded []StepResult) (reward float64, rewards map[string]float64) {
	steps := append(slices.Clone(graded), make([]StepResult, len(t.Steps)-len(graded))...)
	if t.FinalStepOnly {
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

// EpisodeDirs returns the folder of each step that the trial in dir has run, in order. The last step's folder is dir itself.
func EpisodeDirs(dir string) (dirs []string) {
	for step := 1; ; step++ {
		aside := dir + "/" + StepsDir + "/" + fmt.Sprint(step) // not filepath.Join, which misreads a ".." after a symbolic link in dir
		if _, err := os.Stat(aside); err != nil {
			return append(dirs, dir)
		}
		dirs = append(dirs, aside)
	}
}
