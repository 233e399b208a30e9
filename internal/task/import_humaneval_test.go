package task

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	samplePrompt = "def double(n):\n    return 2 * n\n\n\ndef halve(n):\n    \"\"\"Undoes double; it's 100% \\\\ $exact.\"\"\"\n"
	sampleBody   = "    return n // 2\n"
)

func row(t *testing.T, id string, changes map[string]any) string {
	fields := map[string]any{
		"task_id": id, "prompt": samplePrompt, "entry_point": "halve", "canonical_solution": sampleBody,
		"test": "def check(candidate):\n    for n in (3, 50):\n        assert candidate(double(n)) == n\n",
	}
	maps.Copy(fields, changes)
	data, err := json.Marshal(fields)
	must(t, err)
	return string(data) + "\n"
}

func importInto(t *testing.T, content, out string) (int, error) {
	return ImportHumanEval(filepath.Join(fileMap{"in": content}.write(t, t.TempDir()), "in"), out)
}

func imported(t *testing.T, content string) []*Task {
	t.Helper()
	out := filepath.Join(t.TempDir(), "new", "tasks")
	n, err := importInto(t, content, out)
	must(t, err)
	tasks := loadAll(t, out)
	same(t, len(tasks), n)
	return tasks
}

func gzipped(t *testing.T, text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := z.Write([]byte(text))
	must(t, err)
	must(t, z.Close())
	return b.String()
}

func TestImportShowsOnlyThePrompt(t *testing.T) {
	tasks := imported(t, row(t, "Sample/0", nil)+row(t, "../../up", nil))
	same(t, []string{"Sample-0", "up"}, names(tasks))
	task := tasks[0]
	same(t, 1, len(task.Manifest))
	must(t, task.CheckLeaks(DefaultForbidden))
	same(t, samplePrompt, read(t, task.Files, "solution.py"))
	for text, want := range map[string]bool{samplePrompt: true, "solution.py": true, sampleBody: false, "assert": false} {
		same(t, want, strings.Contains(task.Instruction, text))
	}
}

func TestImportReadsVariantsAlike(t *testing.T) {
	a, b := row(t, "a", nil), row(t, "b", nil)
	want := imported(t, a+b)[1].Digest
	windows := "\ufeff" + strings.ReplaceAll(a+"\n \n"+b, "\n", "\r\n")
	for _, content := range []string{windows, gzipped(t, windows), strings.TrimSpace(a + b), a + "\ufeff" + b} {
		same(t, want, imported(t, content)[1].Digest)
	}
}

func TestImportRefusesBadInputAndWritesNothing(t *testing.T) {
	good := row(t, "a", nil)
	for content, want := range map[string]string{
		"\n":                                     "holds no problems",
		"[" + good + "]":                         "in:1: this is a JSON array",
		good + "\n{":                             "in:3: not one JSON object",
		good + row(t, "A", nil):                  "in:2: this task_id and that of line 1",
		row(t, "..", nil):                        "in:1: cannot name a folder",
		gzipped(t, good)[:40]:                    "cannot unpack",
		strings.Repeat("x\n", 99):                "stopped at line 11",
		row(t, "a", map[string]any{"prompt": 5}): "in:1: prompt is missing",
		row(t, "a", map[string]any{"test": "pass"}):        "in:1: test does not define",
		row(t, "a", map[string]any{"entry_point": "f; g"}): "not a Python name",
	} {
		parent := t.TempDir()
		_, err := importInto(t, content, filepath.Join(parent, "out"))
		wantError(t, err, want)
		must(t, os.Remove(parent)) // only an empty folder can be removed
	}
}

func TestImportNeedsAnEmptyFolder(t *testing.T) {
	out := t.TempDir()
	_, err := importInto(t, row(t, "a", nil), out)
	must(t, err)
	_, err = importInto(t, row(t, "b", nil), out)
	wantError(t, err, "already holds files")
	left, err := os.ReadDir(out)
	must(t, err)
	same(t, 1, len(left))
	_, err = importInto(t, row(t, "a", nil), "")
	wantError(t, err, "-o")
}
