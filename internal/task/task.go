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
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// Public is all of a task that an episode may see.
type Public struct {
	Name         string        // the folder's name
	Instruction  string        // the first step's
	Workdir      string        // where the workspace appears in the fence; "" for an image's own
	AgentTimeout time.Duration // the first step's
	CPUs         float64       // this and the two sizes are 0 if the task does not say
	MemoryBytes  int64
	DiskBytes    int64
	Env          []string // NAME=value, sorted; a ${NAME} without a default is left out until Resolve
	Files        string   // host folder of the initial workspace; "" if there is none, as with an image
	Manifest     workspace.Manifest
}

// A Task is a problem with its oracle.
type Task struct {
	Public
	Dir    string // absolute
	Digest string // covers all that is read of the task, and not its name or place
	Image  *Image // nil for the host's system folders
	Steps  []Step // at least one
	// FinalStepOnly says that the rewards are those of the last step that ran, and not the mean over the steps that ran.
	FinalStepOnly bool
	Reward        string   // the named reward that counts, or "" if the task does not say
	Notes         []string // a line for each key or file that is unknown or has no effect

	allow   allowlist
	env     variables
	oracles []stepOracle // for each step
}

// stepOracle is the side of a step that no episode sees.
type stepOracle struct {
	tests                    []tree // the task's, and over them the step's
	solution                 tree
	verifierEnv, solutionEnv []variables // unfilled, so that each side is filled from its own values
	solutionEnvErr           error       // variables that SolutionEnv is without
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

// Face identifies what an agent sees of the task. Two with one face are one task, whatever their names and tests.
func (t *Task) Face() string {
	parts := []string{t.Manifest.Digest()}
	if i := t.Image; i != nil {
		parts = append(parts, i.Ref, i.Dockerfile, i.Manifest.Digest())
	}
	for _, step := range t.Steps {
		parts = append(parts, strings.TrimSpace(step.Instruction), step.Manifest.Digest())
	}
	return digest.Of(parts...)
}

// A reader fills a task from its task.toml and its folder.
type reader struct {
	*document
	folder
	task            *Task
	tests, solution tree // the task's own, which steps share
	digestParts     []string
}

func (t *Task) read(f folder) error {
	settings, err := f.readText("task.toml", "add one, which may be empty")
	if err != nil {
		return err
	}
	d, err := parseTOML(f.path("task.toml"), settings)
	if err != nil {
		return err
	}
	r := &reader{document: d, folder: f, task: t, digestParts: []string{settings}}
	r.configure()
	if err := r.err(); err != nil {
		return err
	}
	if err := errors.Join(r.readFiles(), r.err()); err != nil {
		return err
	}
	r.noteUnusedKeys()
	t.Notes, t.Digest = r.notes, r.digest()
	t.Instruction, t.AgentTimeout = t.Steps[0].Instruction, t.Steps[0].AgentTimeout
	_ = t.fillEnv(nil, nil) // what has no default waits for Resolve
	return nil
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

// digest has an encoding of its own, which run folders pin.
func (r *reader) digest() string {
	h := sha256.New()
	for _, part := range r.digestParts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return digest.Sum(h)
}
