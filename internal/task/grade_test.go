//go:build linux

package task

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A grader runs our own tasks' scripts without a fence, with /tests and /logs
// rewritten to temporary folders.
type grader struct {
	t          *testing.T
	task       *Task
	work, root string
}

func newGrader(t *testing.T, task *Task) grader {
	g := grader{t, task, t.TempDir(), t.TempDir()}
	must(t, workspace.Copy(task.Files, g.work, task.Manifest))
	must(t, os.MkdirAll(filepath.Join(g.root, "logs", "verifier"), 0o755))
	must(t, task.StageTests(0, filepath.Join(g.root, "tests")))
	return g
}

func (g grader) bash(script string) string {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env = g.work, append(os.Environ(), "TMPDIR="+g.root, "LC_ALL=C")
	out, _ := cmd.CombinedOutput() // the exit status is ignored, since only the reward counts
	return string(out)
}

func (g grader) solve() (finalText string) {
	dir := g.t.TempDir()
	must(g.t, g.task.StageSolution(0, dir))
	return g.bash(shellQuote(filepath.Join(dir, "solve.sh")))
}

// grade runs test.sh, and returns and removes its reward, or "" for none. edits are pairs of old and new text for test.sh.
func (g grader) grade(finalText string, edits ...string) string {
	fileMap{"logs/agent/final.txt": finalText}.write(g.t, g.root)
	rewrite := strings.NewReplacer(append(edits, "/tests/", g.root+"/tests/", "/logs/", g.root+"/logs/")...)
	g.t.Log(g.bash(rewrite.Replace(read(g.t, g.root, "tests", "test.sh"))))
	for _, name := range []string{"reward.json", "reward.txt"} {
		file := filepath.Join(g.root, "logs", "verifier", name)
		if reward, err := os.ReadFile(file); err == nil {
			must(g.t, os.Remove(file))
			return strings.TrimSpace(string(reward))
		}
	}
	return ""
}

func TestExamplesTellSolvedFromUntouched(t *testing.T) {
	tasks := loadAll(t, "../../examples/tasks")
	for _, task := range tasks {
		t.Run(task.Name, func(t *testing.T) {
			same(t, "0", newGrader(t, task).grade("Done."))
			g := newGrader(t, task)
			same(t, "1", g.grade(g.solve()))
		})
	}
}

func TestImportedSolutionWritesTheFileExactly(t *testing.T) {
	g := newGrader(t, imported(t, row(t, "a", nil))[0])
	g.solve()
	same(t, samplePrompt+sampleBody, read(t, g.work, "solution.py"))
}

func TestNoPythonMeansNoReward(t *testing.T) {
	g := newGrader(t, imported(t, row(t, "a", nil))[0])
	same(t, "", g.grade("", "python3 -I", "./no-such-python -I"))
}
