package build

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

func TestAPatchedProgramIsHashedAgain(t *testing.T) {
	t.Parallel()
	b := &Builder{CacheDir: t.TempDir()}
	path := filepath.Join(t.TempDir(), "compile")
	later := time.Now().Add(time.Hour)
	// Each version has the same inode, size and modification time.
	install := func(text string) {
		was := fingerprint(path, later)
		deadline := time.Now().Add(time.Minute)
		for fingerprint(path, later) == was { // until the file system's clock ticks
			err := errors.Join(os.WriteFile(path, []byte(text), 0o755), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
			if err != nil || time.Now().After(deadline) {
				t.Fatalf("the fingerprint stays %q: %v", was, err)
			}
		}
	}
	expect := func(now time.Time, entries int) []string {
		t.Helper()
		want, _ := digest.File(path)
		got, err := b.programDigest(path, now)
		stored, _ := filepath.Glob(b.CacheDir + "/built/*")
		if err != nil || got != want || len(stored) != entries {
			t.Fatalf("got %q, %v and %q; want %q and %d entries", got, err, stored, want, entries)
		}
		return stored
	}
	started := time.Now()
	install("first")
	expect(started, 0) // it is too new to be remembered
	entry := expect(later, 1)[0]

	// The control: an entry does stand in for the file, unless it is damaged.
	writeEntry(entry, []byte("remembered"))
	if got, err := b.programDigest(path, later); got != "remembered" {
		t.Errorf("got %q, %v", got, err)
	}
	if err := os.Truncate(entry, 35); err != nil {
		t.Fatal(err)
	}
	expect(later, 1)

	install("other")
	expect(later, 2)
}
