// Package task reads tasks in Harbor's folder format, and keeps what an
// episode may see apart from the oracle.
package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/workspace"
)

// Public is all of a task that an episode may see.
type Public struct {
	Name         string // the folder's name
	Instruction  string
	Workdir      string // where the workspace appears in the fence
	AgentTimeout time.Duration
	CPUs         float64 // this and the two sizes are 0 if the task does not say
	MemoryBytes  int64
	DiskBytes    int64
	Env          []string // NAME=value, sorted; a ${NAME} without a default is left out until Resolve
	Files        string   // host folder of the initial workspace, or ""
	Manifest     workspace.Manifest
}

// A Task is a problem with its oracle.
type Task struct {
	Public
	Dir             string // absolute
	VerifierTimeout time.Duration
	VerifierEnv     []string // [environment].env with [verifier].env over it, as Harbor's tests see it
	SolutionEnv     []string // [environment].env with [solution].env over it
	Digest          string   // covers all that is read of the task, and not its name or place

	tests, solution workspace.Manifest
	allow           allowances
	env             envTables
	solutionLacks   error // variables that SolutionEnv is without
}

// Load reads the task in dir. It fails if the task needs a feature that we lack.
func Load(dir string) (*Task, error) {
	if err := checkFolder(dir); err != nil {
		return nil, err
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	t := &Task{Public: Public{Name: filepath.Base(abs)}, Dir: abs}
	if err := t.read(folder(dir)); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Task) read(f folder) error {
	settings, err := f.text("task.toml", "add one, which may be empty")
	if err != nil {
		return err
	}
	if err := errors.Join(t.configure(f.path("task.toml"), settings), f.unsupported()); err != nil {
		return err
	}
	if t.Instruction, err = f.instruction(); err != nil {
		return err
	}
	if err := t.scan(f); err != nil {
		return err
	}
	t.Digest = digest(settings, t.Instruction, t.Manifest.Digest(), t.tests.Digest(), t.solution.Digest())
	return nil
}

func (t *Task) scan(f folder) (err error) {
	if t.Manifest, err = f.tree("environment", workspace.ScanPublic); err != nil {
		return err
	}
	if len(t.Manifest) > 0 {
		t.Files = filepath.Join(t.Dir, "environment")
	}
	if t.tests, err = f.tree("tests", workspace.Scan); err != nil {
		return err
	}
	if info, err := os.Stat(f.path("tests/test.sh")); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is missing; add a script that writes a number to /logs/verifier/reward.txt", f.path("tests/test.sh"))
	}
	t.solution, err = f.tree("solution", workspace.Scan)
	return err
}

func checkFolder(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no folder %q; name a task's folder, or a folder of tasks", dir)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file; name a task's folder, or make tasks with `cavesson tasks import`", dir)
	}
	return nil
}

func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}
