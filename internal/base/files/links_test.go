//go:build unix

package files

import (
	"os"
	"path/filepath"
	"testing"
)

func TestResolve(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Chdir(top)
	must(t, os.MkdirAll("a/b", 0o755))
	for link, target := range map[string]string{"deep": "a/b", "absolute": top + "/a", "dangling": "a/new", "loop": "loop"} {
		must(t, os.Symlink(target, link))
	}
	for name, want := range map[string]string{
		".":               "",
		"deep//new/":      "/a/b/new",
		"deep/..":         "/a",
		"absolute/b":      "/a/b",
		"dangling/x":      "/a/new/x",
		"missing/../deep": "/a/b",
		top + "/deep":     "/a/b",
	} {
		if got, err := Resolve(name); got != top+want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, top+want)
		}
	}
	if got, err := Resolve("loop/x"); err == nil {
		t.Errorf("a loop of links gave %q", got)
	}
	if !Same("deep", "a/b") || Same("a", "a/b") || Same("missing", "missing") {
		t.Error("Same is wrong")
	}
}
