package evolve

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func TestTheOldWinnerOutlivesAFailureToWriteTheNew(t *testing.T) {
	t.Parallel()
	top, errFull := t.TempDir(), errors.New("the disk is full")
	winner := filepath.Join(top, "winner")
	for _, step := range []struct {
		text string
		err  error
		want string
	}{{"first", nil, "first"}, {"second", errFull, "first"}, {"third", nil, "third"}} {
		err := replaceDir(winner, winner+".part", func(dir string) error {
			return errors.Join(files.Tree{step.text: nil}.Write(dir), step.err)
		})
		held, _ := os.ReadDir(winner)
		if !errors.Is(err, step.err) || len(held) != 1 || held[0].Name() != step.want {
			t.Fatalf("writing %s gave %v, and left %v", step.text, err, held)
		}
	}
	if left, _ := os.ReadDir(top); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}
