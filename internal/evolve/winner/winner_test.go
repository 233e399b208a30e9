package winner

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newBest returns an evolution in which c1, with this source, is kept, c2 is dropped and c3 is a probe.
func newBest(t *testing.T, source files.Tree) *Best {
	const hostile = "Idea\n```\n# <img src=x> | [a](b)\r\x1b"
	worth := &evolution.Worth{Reward: evolution.Estimate{Mean: 0.08, SD: 0.02}, Cost: evolution.Estimate{Mean: -0.001, SD: 0.05}, Trials: 40}
	b := &Best{Evolution: t.TempDir(), Module: []byte("module"), Effects: []abi.Effect{abi.EffectExec}}
	b.State = &evolution.State{Incumbent: 1, Candidates: []*evolution.Candidate{
		{Status: evolution.Seed},
		{Number: 1, Parent: new(0), Status: evolution.Promoted, Changes: []int{1}, Worth: worth, Hypothesis: hostile, Digest: digest.Bytes(b.Module)},
		{Number: 2, Parent: new(0), Status: evolution.Lost, Changes: []int{2}, Hypothesis: hostile},
		{Number: 3, Parent: new(1), Status: evolution.NotPromoted, Changes: []int{1, 2}, Origin: evolution.Mixed},
	}}
	must(0, files.Tree{"harness.py": []byte("old\n")}.Write(evolution.SourceDir(b.Evolution, 0)))
	must(0, source.Write(evolution.SourceDir(b.Evolution, 1)))
	return b
}

func write(b *Best) (dir string, tree files.Tree) {
	tree, _, err := b.Files()
	must(0, err)
	dir = filepath.Join(b.Evolution, Dir)
	must(0, tree.Write(dir))
	return dir, tree
}

var python = files.Tree{"harness.py": []byte("new\n")}

func TestThePage(t *testing.T) {
	t.Parallel()
	b := newBest(t, python)
	_, tree := write(b)
	page := string(tree["README.md"])
	for _, want := range []string{
		"# The best candidate so far: c1\n", "--grant exec ", "+8.0 ± 3.9 points of reward, and +0% ± 10% to the cost, going by 40 trials",
		"\n\n    Idea\n    ```\n    # <img src=x> | [a](b)\\r\\x1b\n", "| c2 | dropped: worse than its parent | - | - | Idea \\`\\`\\` \\# \\<img src=x\\> \\| \\[a\\](b)",
	} {
		if !strings.Contains(page, want) || strings.Contains(page, "c3") {
			t.Errorf("the page lacks %q, or lists a probe:\n%s", want, page)
		}
	}
	if diff := string(tree["changes/c1.diff"]); diff != "--- a/harness.py\n+++ b/harness.py\n@@ -1,1 +1,1 @@\n-old\n+new\n" {
		t.Errorf("the diff is %q", diff)
	}
	for finding, title := range map[compare.Finding]string{compare.Better: "# The winner: c1\n", compare.Unclear: "# The best candidate so far: c1\n"} {
		c := compare.Comparison{Harness: "c1", Baseline: "c0", Finding: finding, Diff: new(0.5), Tasks: 8}
		b.State.Openings = []*evolution.Opening{{Winner: 1, Analysis: &compare.Analysis{Comparisons: []compare.Comparison{c}}}}
		if _, tree := write(b); !strings.HasPrefix(string(tree["README.md"]), title) {
			t.Errorf("when c1 is %s:\n%s", finding, tree["README.md"])
		}
	}
}

func TestEditsAreNoticed(t *testing.T) {
	t.Parallel()
	for name, isEdit := range map[string]bool{
		"source/harness.py": true, "source/test_mine.py": true, "notes.txt": true, ".git/HEAD": true, "memory": true,
		"source/__pycache__/x.pyc": false, "source/target/CACHEDIR.TAG": false, "source/Cargo.lock": false,
	} {
		now, old := newBest(t, python), newBest(t, python)
		write(now)
		asReleased := files.Tree{"winner/winner.wasm": old.Module}
		asReleased.Add("winner/source", python)
		must(0, asReleased.Write(old.Evolution))
		for _, b := range []*Best{now, old} {
			before := IsEdited(b.Evolution, b.State)
			must(0, files.Tree{name: []byte("mine")}.Write(filepath.Join(b.Evolution, Dir)))
			if after := IsEdited(b.Evolution, b.State); before || after != isEdit {
				t.Errorf("edited is %v, and %v with %s", before, after, name)
			}
		}
	}
}

func TestTheFolderReadsNoFileThroughALink(t *testing.T) {
	t.Parallel()
	b := newBest(t, python)
	b.Memory = []byte("learnt")
	dir, _ := write(b)
	if memory, source := must(build.Memory(dir)), must(build.Source(dir)); *memory != "learnt" || source.Digest() != python.Digest() {
		t.Fatalf("got %q and %q", *memory, source)
	}
	for _, name := range []string{"memory", "source"} {
		outside := filepath.Join(b.Evolution, name)
		must(0, os.Rename(filepath.Join(dir, name), outside))
		must(0, os.Symlink(outside, filepath.Join(dir, name)))
		_, memoryErr := build.Memory(dir)
		if _, sourceErr := build.Source(dir); memoryErr == nil && sourceErr == nil {
			t.Errorf("the link %s was followed", name)
		}
	}
}

func TestGoTestsRunWhateverTheSeedsGoMod(t *testing.T) {
	t.Parallel()
	b := newBest(t, files.Tree{
		"go.mod":         []byte("module example.com/mine\n\nreplace github.com/cavesson-dev/cavesson => ../../elsewhere\n"),
		"words/words.go": []byte("package words\n\nconst Hint = `Take care.`\n"),
		"main.go": []byte(`package main
import ("example.com/mine/words"; "github.com/cavesson-dev/cavesson/guest-sdk/harness")
func init() { harness.OnStart(func(s *harness.Start) { s.AppendSystem(words.Hint) }) }
func main() {}`),
	})
	dir, _ := write(b)
	cmd := exec.CommandContext(t.Context(), "go", "test", "-v", "-trimpath", "-vet=off", "./...")
	cmd.Dir = filepath.Join(dir, "source")
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CAVESSON_CACHE_DIR="+filepath.Join(must(os.UserCacheDir()), "cavesson-test"))
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestLoads") || IsEdited(b.Evolution, b.State) {
		t.Errorf("%v: %s", err, out)
	}
}
