package task

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// fileMap maps paths to content. "-> x" makes a link, and gone leaves the path out.
type fileMap map[string]string

const gone = "\x00gone"

func (fs fileMap) write(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range fs {
		if content == gone {
			continue
		}
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	return dir
}

// writeTask writes the smallest task, with changes.
func writeTask(t *testing.T, dir string, changes fileMap) string {
	t.Helper()
	all := fileMap{"task.toml": "", "instruction.md": "Do it.\n", "tests/test.sh": "true\n"}
	maps.Copy(all, changes)
	return all.write(t, dir)
}

func loadTask(t *testing.T, changes fileMap) *Task {
	t.Helper()
	task, err := Load(writeTask(t, t.TempDir(), changes))
	must(t, err)
	return task
}

func loadAll(t *testing.T, dir string) (tasks []*Task) {
	t.Helper()
	dirs, err := Find(dir)
	must(t, err)
	for _, dir := range dirs {
		task, err := Load(dir)
		must(t, err)
		tasks = append(tasks, task)
	}
	return tasks
}

func read(t *testing.T, parts ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	must(t, err)
	return string(data)
}

func names(tasks []*Task) (list []string) {
	for _, task := range tasks {
		list = append(list, task.Name)
	}
	return list
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}
