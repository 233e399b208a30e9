package task

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/plain"
	"github.com/cavesson-dev/cavesson/internal/workspace"
)

// StageTests copies tests/ into dst, a new or empty folder, with its shell
// scripts made fit to run. It fails if the files have changed since Load.
func (t *Task) StageTests(dst string) error {
	return stage(filepath.Join(t.Dir, "tests"), dst, t.tests)
}

// HasSolution reports whether the task has a solution/solve.sh.
func (t *Task) HasSolution() bool {
	return slices.ContainsFunc(t.solution, func(e workspace.Entry) bool {
		return e.Path == "solve.sh" && e.Kind != workspace.Dir
	})
}

// StageSolution is StageTests for solution/.
func (t *Task) StageSolution(dst string) error {
	if !t.HasSolution() {
		return fmt.Errorf("%s has no reference solution; add solution/solve.sh", t.Name)
	}
	if t.solutionLacks != nil {
		return t.solutionLacks
	}
	return stage(filepath.Join(t.Dir, "solution"), dst, t.solution)
}

func stage(src, dst string, m workspace.Manifest) error {
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return err
	}
	if err := workspace.Copy(src, dst, readableByAll(m)); err != nil {
		return err
	}
	for _, e := range m {
		if e.Kind == workspace.File {
			if err := mendScript(filepath.Join(dst, string(e.Path))); err != nil {
				return err
			}
		}
	}
	return nil
}

// readableByAll opens a tree to the fence's user, who need not own it.
func readableByAll(m workspace.Manifest) workspace.Manifest {
	m = slices.Clone(m)
	for i, e := range m {
		if m[i].Mode = 0o644; e.Mode&0o100 != 0 {
			m[i].Mode = 0o755
		}
	}
	return m
}

var shellShebang = pattern(`\A#![^\n]*[/ ](ba|da)?sh(\s|\z)`)

// mendScript undoes what Windows and archives do to a shell script. Other
// files keep their bytes, since tests may compare against them.
func mendScript(file string) error {
	if isScript, err := isShellScript(file); err != nil || !isScript {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// A NUL marks a script that carries an archive, which cleaning would break.
	if clean := plain.Clean(data); !bytes.Equal(clean, data) && bytes.IndexByte(clean, 0) < 0 {
		if err := os.WriteFile(file, clean, 0o755); err != nil {
			return err
		}
	}
	return os.Chmod(file, 0o755)
}

func isShellScript(file string) (bool, error) {
	if strings.HasSuffix(file, ".sh") || strings.HasSuffix(file, ".bash") {
		return true, nil
	}
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	head, err := io.ReadAll(io.LimitReader(f, 256))
	return shellShebang().Match(plain.Clean(head)), err
}
