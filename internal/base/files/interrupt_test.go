//go:build unix

package files

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// It is not parallel, because it cuts removals short in the whole process.
func TestAnInterruptedCloseLeavesALargeTreeToTheNextSweep(t *testing.T) {
	defer interrupted.Store(false)
	base := t.TempDir()
	for _, files := range []int{10, entriesAfterInterrupt + 10} {
		d, err := NewScratchIn(base)
		if err != nil {
			t.Fatal(err)
		}
		first := filepath.Join(d.Path(), "first")
		err = os.WriteFile(first, nil, 0o644)
		for i := 0; i < files && err == nil; i++ {
			err = os.Link(first, fmt.Sprint(first, i))
		}
		if err != nil {
			t.Fatal(err)
		}
		CutRemovalsShort()
		err = d.Close()
		if left, _ := os.ReadDir(base); err != nil || len(left) > 0 != (files > entriesAfterInterrupt) {
			t.Errorf("closing %d files gave %v, and left %v", files, err, left)
		}
	}
	interrupted.Store(false)
	SweepDirs(base, scratchPrefix, RemoveAll)
	if left, _ := os.ReadDir(base); len(left) > 0 {
		t.Errorf("the sweep left %v", left)
	}
}
