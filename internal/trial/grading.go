package trial

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// gradingJob describes the grading of the current step. The job can also run the steps so far with the reference solution, or with an
// agent that does nothing, so that the grader can check that the tests work.
func (t *Trial) gradingJob(oracleDir string) oracle.Job {
	at, step := t.stepIndex(), t.step()
	job := oracle.Job{
		Verifier: step.Verifier, Grading: t.grading(), Exposed: t.ExposesTests(), Reward: t.Task.Reward, LogDir: t.logDir(oracleDir),
		AgentRootFS: t.RootFS.Agent, TestsRootFS: t.RootFS.Tests[at], Sandbox: t.oracleSandbox(),
		StageTests:  func(dst string) error { return t.Task.StageTests(at, dst) },
		TestsDigest: digest.Of("tests", t.Task.Digest, strconv.Itoa(at)),
		Unscored:    t.isUnscored(),
		Options:     oracle.Options{Unguarded: t.Sandboxes.Modes.UnguardedReward},
	}
	if t.hasSetUp() {
		job.Untouched = t.control(false)
	}
	if t.Task.CanSolve() {
		job.Solution = t.control(true)
	}
	if t.RewardFiles != nil {
		job.RewardFile, job.Checked = t.RewardFiles[at], true
	}
	if files := t.RootFS.Agent.Files; files != "" {
		job.PublicDirs = []string{files}
	}
	for _, s := range t.Task.Steps[:at+1] {
		job.Instructions += s.Instruction + "\n"
		if s.Files != "" {
			job.PublicDirs = append(job.PublicDirs, s.Files)
		}
	}
	if job.Solution == nil {
		job.GuardInstruction = job.Instructions
	}
	return job
}

// logDir returns the folder for the output of the current step's tests.
func (t *Trial) logDir(oracleDir string) string {
	if t.step().Name == "" {
		return oracleDir
	}
	return filepath.Join(oracleDir, StepsDir, strconv.Itoa(t.stepIndex()+1))
}

// isUnscored reports whether nothing depends on the current step's reward.
func (t *Trial) isUnscored() bool {
	return t.Task.FinalStepOnly && t.stepIndex() < len(t.Task.Steps)-1 && len(t.step().MinReward) == 0
}

// hasSetUp reports whether the task itself has set something up by now, with an entry point, a compose file or a step's files.
func (t *Trial) hasSetUp() bool {
	if t.RootFS.Agent.StartsSomething() || t.RootFS.Agent.NeedsLiveGrading() {
		return true
	}
	return slices.ContainsFunc(t.Task.Steps[:t.stepIndex()+1], func(s task.Step) bool { return s.Files != "" })
}

// Solve sets up c to run a step's reference solution as its agent. It copies the solution into c.Scratch, and does not remove it.
func (t *Trial) Solve(step int, c *episode.Config) error {
	dir, err := c.Scratch.Make()
	if err != nil {
		return err
	}
	c.Agent = agent.Solution(dir)
	c.Task.Env = append([]string{"DEBIAN_FRONTEND=noninteractive"}, t.Task.Steps[step].SolutionEnv...) // as Harbor sets it
	c.Secrets = t.Grader.Secrets
	return t.Task.StageSolution(step, dir)
}

// control returns a function that runs the steps so far with the reference solution if solving, or else with an idle agent.
func (t *Trial) control(solving bool) oracle.EpisodeRunner {
	last := t.stepIndex()
	return func(ctx context.Context, dir string, tests *oracle.Beside) (changes workspace.Changes, err error) {
		for i := range last + 1 {
			step := &t.Task.Steps[i]
			c := episode.Config{
				Task: t.episodeTask(step), Agent: agent.Script(":"), Model: model.Silent(), Limits: budget.Limits{Time: step.AgentTimeout},
				Sandbox: t.agentSandbox(step), Secrets: t.Episode.Secrets, Scratch: t.Episode.Scratch,
			}
			c.Task.EarlierWork = changes
			if tests != nil && i == last {
				t.addTester(&c, tests)
			}
			if solving {
				if err := t.Solve(i, &c); err != nil {
					return changes, err
				}
			}
			changes, err = t.playControl(ctx, c, filepath.Join(dir, fmt.Sprint(i)))
			if err != nil {
				return changes, err
			}
		}
		return changes, nil
	}
}

func (t *Trial) playControl(ctx context.Context, c episode.Config, out string) (workspace.Changes, error) {
	if solution := c.Agent.SolutionDir(); solution != "" {
		defer func() { _ = files.RemoveAll(solution) }() // anything left is removed with the whole scratch folder
	}
	if err := os.Mkdir(out, 0o755); err != nil {
		return workspace.Changes{}, err
	}
	if _, _, err := t.runEpisode(ctx, c, out, Order{Trusted: true}); err != nil {
		return workspace.Changes{}, err
	}
	return workspace.Load(out)
}
