package checkpoint

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

func TestFingerprintsDifferOnlyWhereTheFilesDo(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		var worlds [2]*world
		var printers [2]*Fingerprinter
		for i := range worlds {
			worlds[i] = s.start(t, nil)
			printers[i] = worlds[i].recorder.Fingerprinter()
		}
		// Each step runs one script in each world. A step that parts them is followed by one that makes them the same again.
		for _, step := range []struct {
			first, second string
			same          bool
		}{
			{"echo a > x; echo b > /tmp/y; echo c > z", "echo c > z; echo b > /tmp/y; echo a > x", true},
			{"mkdir __pycache__; echo $RANDOM > __pycache__/x.pyc", "echo $RANDOM > " + fence.State + "/log", true},
			{"echo 1 > x", "echo 2 > x", false},
			{"echo 3 > x", "echo 3 > x", true},
			{": > /tmp/one", ": > /tmp/two", false},
			{"rm /tmp/one", "rm /tmp/two", true},
			{"rm dir/a", ": > dir/new; rm dir/new", false},
			{":", "rm dir/a", true},
			{"chmod 700 x", ":", false},
			{":", "chmod 700 x", true},
			{"ln -s x link", "ln -s z link", false},
			{"rm link", "rm link", true},
			{"mkdir ~/empty", ":", false},
		} {
			worlds[0].run(step.first)
			worlds[1].run(step.second)
			if same := must(printers[0].Take(t.Context())) == must(printers[1].Take(t.Context())); same != step.same {
				t.Errorf("after %q and %q, the fingerprints are equal: %v", step.first, step.second, same)
			}
		}
	})
}

func TestOnlyWhatIsStagedCountsOfAGitIndex(t *testing.T) {
	t.Parallel()
	index := slices.Concat([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01"), make([]byte, 62), []byte("a\x00"), make([]byte, 20))
	// Each offset is that of a field of the one entry, or of the checksum.
	for offset, counts := range map[int]bool{12: false, 32: false, 36: true, 52: true, 74: true, 80: false} {
		changed := slices.Clone(index)
		changed[offset]++
		if differs := !bytes.Equal(withoutFileStatus(changed), withoutFileStatus(index)); differs != counts {
			t.Errorf("a change at byte %d counts: %v", offset, differs)
		}
	}
	for size := range len(index) {
		if cut := index[:size]; !bytes.Equal(withoutFileStatus(cut), cut) {
			t.Errorf("an index that was cut at byte %d was taken for a whole one", size)
		}
	}
}
