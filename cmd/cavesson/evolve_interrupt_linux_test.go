package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func TestAnInterruptGivesTheCommandThatResumes(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-9"
	dir := t.TempDir()
	err := files.Tree{
		"seed.go": []byte(`package main
import "github.com/cavesson-dev/cavesson/guest-sdk/harness"
func init() { harness.OnStart(func(*harness.Start) {}) }
func main() {}`),
		"model.yaml":     []byte("rules: [{replies: [{bash: sleep 600}]}]"),
		"task/task.toml": nil, "task/instruction.md": []byte("Rest."), "task/tests/test.sh": []byte("echo 0 >/logs/verifier/reward.txt"),
	}.Write(dir)
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "cavesson", "evolve", "--from", "seed.go", "--tasks", "task", "--no-holdout",
		"--model", "scripted/model.yaml", "--out", "it's mine", "--agent-env", "DB_PASSWORD="+password)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CAVESSON_CACHE_DIR=" + sharedCacheDir(t)}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for !files.Exists(dir+"/it's mine/runs") && alive(cmd.Process.Pid) {
		time.Sleep(10 * time.Millisecond)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, its status shows that.
	_ = cmd.Wait()
	_, command, _ := strings.Cut(stderr.String(), "put back:\n")
	if cmd.ProcessState.ExitCode() != exitInterrupted || command == "" || strings.Contains(stderr.String(), password) {
		t.Fatalf("%v:\n%s", cmd.ProcessState, &stderr)
	}
	command, _, _ = strings.Cut(command, "\n")
	resume := exec.CommandContext(t.Context(), "bash", "-c", strings.ReplaceAll(command, "[secret]", password)+" --dry-run")
	resume.Dir, resume.Env = cmd.Dir, cmd.Env
	if output, err := resume.CombinedOutput(); err != nil || !strings.Contains(string(output), "Resuming after 0 proposals") {
		t.Errorf("%s gave (%v):\n%s", command, err, output)
	}
}
