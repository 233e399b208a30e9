package language

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func TestEachLanguageRecognisesWhatItScaffolds(t *testing.T) {
	for _, l := range All {
		facts := l.Facts()
		tree, err := l.Scaffold()
		if err != nil || len(tree[facts.MainFile]) == 0 {
			t.Fatalf("%s has no %s: %v", facts.Name, facts.MainFile, err)
		}
		detected, err := Detect(Source{Files: tree})
		named, _ := Named(facts.Name)
		if detected != l || named != l || OfFolder(tree) != l || OfFile(facts.MainFile) != l {
			t.Errorf("%s is not recognised: %v", facts.Name, err)
		}
	}
}

func TestFoldersOfNoOneLanguageAreRefused(t *testing.T) {
	for want, folder := range map[string]files.Tree{
		"holds both Go source and src/lib.rs": {"main.go": nil, "src/lib.rs": nil},
		"has no src/lib.rs":                   {"src/main.rs": nil},
		"has no harness.py":                   {"main.py": nil},
		"holds no source":                     {"inner/main.go": nil},
	} {
		if _, err := Detect(Source{Files: folder}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMissingToolchainSaysWhereToGetOne(t *testing.T) {
	if version, err := InstalledVersion(t.Context(), golang{}); !strings.Contains(version, "go1.") {
		t.Fatalf("the control found %q: %v", version, err)
	}
	t.Setenv("PATH", t.TempDir())
	for _, l := range []Compiled{golang{}, rust{}} {
		if _, err := InstalledVersion(t.Context(), l); err == nil || !strings.Contains(err.Error(), "install it from "+l.Facts().Website) {
			t.Errorf("%s: got %v", l.Facts().Name, err)
		}
	}
}
