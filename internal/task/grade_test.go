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

// A bench runs our own tasks' scripts without a fence, with /tests and /logs
// rewritten to temporary folders.
type bench struct {
	t          *testing.T
	task       *Task
	work, root string
}

func newBench(t *testing.T, task *Task) bench {
	b := bench{t, task, t.TempDir(), t.TempDir()}
	must(t, workspace.Copy(task.Files, b.work, task.Manifest))
	must(t, os.MkdirAll(filepath.Join(b.root, "logs", "verifier"), 0o755))
	must(t, task.StageTests(0, filepath.Join(b.root, "tests")))
	return b
}

func (b bench) bash(script string) string {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env = b.work, append(os.Environ(), "TMPDIR="+b.root, "LC_ALL=C")
	out, _ := cmd.CombinedOutput() // as for an agent, only the reward counts
	return string(out)
}

func (b bench) solve() (finalText string) {
	dir := b.t.TempDir()
	must(b.t, b.task.StageSolution(0, dir))
	return b.bash(shellQuote(filepath.Join(dir, "solve.sh")))
}

// grade takes the reward away and returns it, or "" for none. edits are pairs of old and new text for test.sh.
func (b bench) grade(finalText string, edits ...string) string {
	files{"logs/agent/final.txt": finalText}.write(b.t, b.root)
	rewrite := strings.NewReplacer(append(edits, "/tests/", b.root+"/tests/", "/logs/", b.root+"/logs/")...)
	b.t.Log(b.bash(rewrite.Replace(read(b.t, b.root, "tests", "test.sh"))))
	for _, name := range []string{"reward.json", "reward.txt"} {
		file := filepath.Join(b.root, "logs", "verifier", name)
		if reward, err := os.ReadFile(file); err == nil {
			must(b.t, os.Remove(file))
			return strings.TrimSpace(string(reward))
		}
	}
	return ""
}

func TestExamplesTellSolvedFromUntouched(t *testing.T) {
	tasks := loadAll(t, "../../examples/tasks")
	for _, task := range tasks {
		t.Run(task.Name, func(t *testing.T) {
			same(t, "0", newBench(t, task).grade("Done."))
			b := newBench(t, task)
			same(t, "1", b.grade(b.solve()))
		})
	}
}

func TestImportedSolutionWritesTheFileExactly(t *testing.T) {
	b := newBench(t, imported(t, row(t, "a", nil))[0])
	b.solve()
	same(t, samplePrompt+sampleBody, read(t, b.work, "solution.py"))
}

func TestNoPythonMeansNoReward(t *testing.T) {
	b := newBench(t, imported(t, row(t, "a", nil))[0])
	same(t, "", b.grade("", "python3 -I", "./no-such-python -I"))
}
