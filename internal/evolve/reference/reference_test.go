package reference

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// dangling returns the targets of a page's links that are not in tree.
func dangling(tree fs.FS, page string, content []byte) (targets []string) {
	for _, m := range regexp.MustCompile(`\]\(([^)#: ]+)[)#]`).FindAllSubmatch(content, -1) {
		if _, err := fs.Stat(tree, path.Join(path.Dir(page), string(m[1]))); err != nil {
			targets = append(targets, string(m[1]))
		}
	}
	return targets
}

func TestTheReferenceIsWholeAndGivesNoExampleTaskAway(t *testing.T) {
	t.Parallel()
	for _, lang := range language.All {
		all, err := Files(lang)
		if err != nil {
			t.Fatal(err)
		}
		tree := fstest.MapFS{}
		for name, content := range all {
			tree[name] = &fstest.MapFile{Data: content}
			if strings.HasPrefix(name, "examples/tasks") || strings.HasPrefix(name, "examples/demo") {
				t.Errorf("it holds %s", name)
			}
		}
		for _, want := range append([]string{"examples/harnesses/clip/main.go", "examples/harnesses/loop-breaker/src", "examples/python/clip/harness.py"}, lang.Facts().Reference...) {
			if _, err := fs.Stat(tree, want); err != nil {
				t.Error(err)
			}
		}
		unlinked := 0
		for page, content := range all {
			if path.Ext(page) != ".md" {
				continue
			}
			if targets := dangling(tree, page, content); targets != nil {
				t.Errorf("%s links to %q", page, targets)
			}
			original, _ := fs.ReadFile(sdk.Source, page)
			for _, target := range dangling(tree, page, original) {
				unlinked++
				if path.Ext(target) == ".md" {
					t.Errorf("%s has lost its link to the page %s", page, target)
				}
			}
		}
		if unlinked == 0 {
			t.Error("the pages as they were written link to Cavesson's source, which this test must notice")
		}
	}
}

func TestALinkCannotBringInTheExampleTasks(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{"examples": false, "examples/tasks/fix-script": false, "examples/demo-model.yaml": false, "docs/abi.md": true} {
		if _, err := fs.Stat(sdk.Source, name); err != nil || mayHold(name) != want {
			t.Errorf("%s: want %t; %v", name, want, err)
		}
	}
}
