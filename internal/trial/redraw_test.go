package trial

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A new draw that could take no checkpoint at all, as on a full disk, would otherwise never be kept.
func TestOnlyALaterCheckpointRulesADrawOut(t *testing.T) {
	record := func(dir string, marks ...int) {
		tape, err := branch.CreateTape(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer tape.Close()
		for _, tools := range marks {
			tape.AddMark(branch.Mark{Position: branch.Position{Tools: tools}})
		}
	}
	parting := branch.Position{Tools: 5}
	from := &source{&storedEpisode{dir: t.TempDir()}, &branch.Course{Reached: parting, Parting: new(branch.Parting)}}
	record(from.episodeDir(), 1, 2)
	for name, c := range map[string]struct {
		marks []int
		want  bool
	}{"the same": {[]int{2, 6}, false}, "none": {nil, false}, "a later one": {[]int{2, 4}, true}} {
		dir := t.TempDir()
		record(dir, c.marks...)
		if got := hasLaterCheckpoint(from, dir, parting, &branch.Report{Start: branch.Position{Tools: 2}}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
