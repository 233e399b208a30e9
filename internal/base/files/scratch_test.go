//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestLifeCycle(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	d, err := NewScratch()
	must(t, err)
	info, err := os.Stat(d.Path())
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the mode is %v", info.Mode())
	}
	a, errA := d.Make()
	b, errB := d.Make()
	must(t, errors.Join(errA, errB))
	if a == b || filepath.Dir(a) != d.Path() {
		t.Errorf("made %s and %s", a, b)
	}
	must(t, errors.Join(d.Close(), d.Close()))
	if exists(d.Path()) {
		t.Error("Close left the folder")
	}
}

func TestNewClearsOnlyStaleFolders(t *testing.T) {
	base := t.TempDir()
	t.Setenv("TMPDIR", base)
	live, err := NewScratch()
	must(t, err)
	stale, unlock, err := ClaimDir(base, scratchPrefix)
	must(t, err)
	must(t, os.Mkdir(stale+"/locked", 0))
	must(t, unlock()) // as its holder's death would
	must(t, os.MkdirAll(base+"/other/kept", 0o755))
	must(t, os.Symlink("other", filepath.Join(base, scratchPrefix+"link")))

	d, err := NewScratch()
	must(t, err)
	for path, want := range map[string]bool{stale: false, live.Path(): true, base + "/other/kept": true} {
		if exists(path) != want {
			t.Errorf("%s: exists is %v", path, !want)
		}
	}
	must(t, errors.Join(d.Close(), live.Close()))
}

func TestSweepsSpareNewFolders(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var wg sync.WaitGroup
	for range 200 {
		wg.Go(func() {
			d, err := NewScratch()
			if err == nil {
				_, err = d.Make()
				err = errors.Join(err, d.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestNewNamesTheRemedy(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	if _, err := NewScratch(); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}

func TestRemoveDeepLockedTree(t *testing.T) {
	top := t.TempDir()
	dir, err := os.OpenRoot(top)
	must(t, err)
	const name = "folder-\xff"
	for range 1000 {
		must(t, dir.WriteFile("file", nil, 0))
		must(t, dir.Mkdir(name, 0o700))
		next, err := dir.OpenRoot(name)
		must(t, err)
		must(t, errors.Join(dir.Chmod(".", 0), dir.Close()))
		dir = next
	}
	must(t, dir.Close())
	must(t, RemoveAll(top))
	if exists(top) {
		t.Error("the tree is still there")
	}
	must(t, RemoveAll(top))
}

func TestRemoveFollowsNoLink(t *testing.T) {
	kept, doomed := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(kept+"/sub", 0o500))
	for _, name := range []string{"a", "b"} {
		must(t, os.Symlink(kept, filepath.Join(doomed, name)))
	}
	must(t, errors.Join(RemoveAll(doomed+"/a/"), RemoveAll(doomed)))
	info, err := os.Stat(kept + "/sub")
	must(t, err)
	if info.Mode().Perm() != 0o500 || exists(doomed) {
		t.Errorf("the mode is %v, and the tree exists: %v", info.Mode(), exists(doomed))
	}
}

func TestRemoveSparesTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("kept", nil, 0o644))
	if RemoveAll("") != nil || RemoveAll(".") == nil || !exists("kept") {
		t.Error(`Remove acted on "" or "."`)
	}
}
