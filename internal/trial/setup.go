package trial

import (
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// taskOf returns what an episode may know of a step.
func (t *Trial) taskOf(step *task.Step) episode.Task {
	told := episode.Task{
		Instruction: step.Instruction, Site: t.Sites.Agent, User: step.AgentUser, Env: t.Task.Env, Setup: step.Setup,
		Ready: (*episode.Check)(step.EnvironmentHealth), SetUpDone: (*episode.Check)(step.Health),
	}
	if step.Files != "" {
		told.Files, told.FilesDigest = step.StageFiles, digest.Of("step", step.Manifest.Digest(), strconv.FormatBool(step.Setup))
	}
	return told
}

// isSetUp reports whether the task itself has changed the site by now.
func (t *Trial) isSetUp() bool {
	img := t.Sites.Agent.Image
	return img != nil && len(img.Entrypoint) > 0 || slices.ContainsFunc(t.Task.Steps[:t.at()+1], func(s task.Step) bool { return s.Files != "" })
}
