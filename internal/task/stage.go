package task

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// StageTests copies a step's tests into dst, a new or empty folder: first the task's tests/, and then the step's own on top. It
// makes shell scripts executable, fixes their line ends, and fails if the files have changed since Load.
func (t *Task) StageTests(step int, dst string) error {
	trees := t.oracles[step].tests
	if err := stageScripts(trees[0].dir(t.Dir), dst, trees[0].manifest); err != nil {
		return err
	}
	if len(trees) == 1 {
		return nil
	}
	return stageOver(trees[1].dir(t.Dir), dst, trees[1].manifest)
}

// HasSolution reports whether every step has a solve.sh.
func (t *Task) HasSolution() bool {
	return !slices.ContainsFunc(t.oracles, func(o stepOracle) bool { return !o.solution.hasFile("solve.sh") })
}

// CanSolve reports whether the task has a reference solution, and every variable that the solution needs has a value.
func (t *Task) CanSolve() bool {
	return t.HasSolution() && !slices.ContainsFunc(t.oracles, func(o stepOracle) bool { return o.solutionEnvErr != nil })
}

// StageSolution is like StageTests for the step's solution/, or the task's if the step has none. The two are never merged.
func (t *Task) StageSolution(step int, dst string) error {
	o := t.oracles[step]
	if !o.solution.hasFile("solve.sh") {
		return fmt.Errorf("%s has no reference solution; add %s/solve.sh", text.EscapeLine(t.Name), text.EscapeLine(o.solution.name))
	}
	if o.solutionEnvErr != nil {
		return o.solutionEnvErr
	}
	return stageScripts(o.solution.dir(t.Dir), dst, o.solution.manifest)
}

// StageFiles copies the step's Files into dst, a new or empty folder. Only setup.sh is changed: made executable, with Unix line ends.
func (s Step) StageFiles(dst string) error {
	if err := copyTree(s.Files, dst, s.Manifest); err != nil || !s.Setup {
		return err
	}
	return repairScript(filepath.Join(dst, "setup.sh"))
}

// StageFiles copies the image's Files into dst, a new or empty folder.
func (i *Image) StageFiles(dst string) error {
	if i.ForTests {
		return stageScripts(i.Files, dst, i.Manifest)
	}
	return copyTree(i.Files, dst, i.Manifest)
}

func copyTree(src, dst string, m workspace.Manifest) error {
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return err
	}
	return workspace.Copy(src, dst, m)
}

// stageOver copies src over dst. Folders are merged, and all else is replaced, links too, so that nothing is written through a link.
func stageOver(src, dst string, m workspace.Manifest) error {
	aside, err := os.MkdirTemp(dst, ".step-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(aside) }()
	if err := stageScripts(src, aside, m); err != nil {
		return err
	}
	for _, e := range m {
		if err := replaceEntry(filepath.Join(aside, string(e.Path)), filepath.Join(dst, string(e.Path)), e.Kind); err != nil {
			return err
		}
	}
	return nil
}

func replaceEntry(from, to string, kind workspace.Kind) error {
	if info, err := os.Lstat(to); err == nil && info.IsDir() && kind == workspace.Dir {
		return nil
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if kind != workspace.Dir {
		return os.Rename(from, to)
	}
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	return os.Chmod(to, 0o755)
}

// stageScripts copies a folder that the oracle will run, makes each shell script in it executable, and fixes the scripts' line ends.
func stageScripts(src, dst string, m workspace.Manifest) error {
	if err := copyTree(src, dst, readableByAll(m)); err != nil {
		return err
	}
	for _, e := range m {
		if e.Kind == workspace.File {
			if err := repairScript(filepath.Join(dst, string(e.Path))); err != nil {
				return err
			}
		}
	}
	return nil
}

// readableByAll returns m with modes that let everyone read, because the fence's user need not own the files.
func readableByAll(m workspace.Manifest) workspace.Manifest {
	m = slices.Clone(m)
	for i, e := range m {
		m[i].Mode = 0o644
		if e.Mode&0o100 != 0 {
			m[i].Mode = 0o755
		}
	}
	return m
}

var shellShebang = text.LazyRegexp(`\A#![^\n]*[/ ](ba|da)?sh(\s|\z)`)

// repairScript makes a shell script executable, and removes the byte-order mark and CRLF line ends that Windows may have
// added. Other files are left alone, since tests may compare their exact bytes.
func repairScript(file string) error {
	if isScript, err := isShellScript(file); err != nil || !isScript {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// Do not rewrite a script with a NUL byte: it has an archive embedded in it, which changing the line ends would corrupt.
	if clean := text.Decode(data); !bytes.Equal(clean, data) && bytes.IndexByte(clean, 0) < 0 {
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
	return shellShebang().Match(text.Decode(head)), err
}

const (
	labelsFile     = "answers.txt"
	maxLabelsBytes = 64 << 10
)

// Labels returns the answers that the tests accept: the lines of tests/answers.txt, which imported tasks have.
func (t *Task) Labels() (labels []string, err error) {
	tests := t.oracles[0].tests[0]
	err = workspace.EachFile(tests.dir(t.Dir), tests.manifest, func(name string, size int64, read func() ([]byte, error)) error {
		if name != labelsFile {
			return nil
		}
		if size > maxLabelsBytes {
			return fmt.Errorf("task %s: tests/%s has more than %d bytes; shorten it", t.Name, labelsFile, maxLabelsBytes)
		}
		data, err := read()
		for line := range strings.Lines(string(text.Decode(data))) {
			if line = strings.TrimSpace(line); line != "" {
				labels = append(labels, line)
			}
		}
		return err
	})
	if err == nil && labels == nil {
		err = fmt.Errorf("task %s has no label; put the answers that it accepts in tests/%s, one on each line, or learn from episodes", t.Name, labelsFile)
	}
	return labels, err
}
