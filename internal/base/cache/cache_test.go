package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

var id = strings.Repeat("a", 64)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prune(t *testing.T, root string, before time.Time, removed, inUse int) {
	t.Helper()
	p, err := Prune(t.Context(), root, before)
	if err != nil || len(p.Removed) != removed || len(p.InUse) != inUse {
		t.Fatalf("got %+v (%v), want %d removed and %d in use", p, err, removed, inUse)
	}
}

func later() time.Time { return time.Now().Add(time.Hour) }

func TestHoldSparesAllButImages(t *testing.T) {
	for inUse := range 2 {
		root := t.TempDir()
		must(t, errors.Join(os.MkdirAll(filepath.Join(root, "prebuilt", id), 0o700), os.MkdirAll(filepath.Join(root, Images, id), 0o700)))
		if inUse == 1 {
			must(t, Hold(t.Context(), root))
		}
		prune(t, root, later(), 2-inUse, inUse)
	}
}

func TestUseCounts(t *testing.T) {
	root, long := t.TempDir(), time.Now().AddDate(-1, 0, 0)
	dir := filepath.Join(root, Images, id)
	must(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, AboutFile), []byte("{}"), 0o600), os.Chtimes(dir, long, long)))
	release, err := Use(t.Context(), dir)
	must(t, errors.Join(err, release()))
	prune(t, root, long.Add(time.Hour), 0, 0)
	must(t, os.Chtimes(dir, long, long))
	prune(t, root, long.Add(time.Hour), 1, 0)
}

func TestPruneFollowsNoLink(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	kept := filepath.Join(outside, id)
	must(t, errors.Join(os.WriteFile(kept, nil, 0o600), os.Symlink(outside, root+"/built"), os.MkdirAll(filepath.Join(root, Images, id), 0o700),
		os.Symlink(outside, filepath.Join(root, Images, id, "link"))))
	prune(t, root, later(), 1, 0)
	_, err := os.Stat(filepath.Join(root, "built", id))
	must(t, err)
}

func TestTurnWaitsUntilCancelled(t *testing.T) {
	path := t.TempDir() + "/turn"
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	release, err := files.WaitForLock(ended, path)
	must(t, err)
	if _, err := files.WaitForLock(ended, path); !errors.Is(err, context.Canceled) {
		t.Fatalf("a second turn gave %v", err)
	}
	release()
	release, err = files.WaitForLock(ended, path)
	must(t, err)
	release()
}
