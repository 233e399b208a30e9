package limit

import (
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func TestProgramsLeavesOutWhatHasEnded(t *testing.T) {
	inBothModes(t, func(t *testing.T, parents []parent) {
		h := start(t, parents, Limits{})
		for range 10 {
			must(t, h.run(`/bin/true | /bin/true`))
			if got := h.Programs(); len(got) > 0 {
				t.Fatalf("after a command has ended, the fence runs %q", got)
			}
		}
		// Nobody waits for the inner process, so it stays as a zombie.
		must(t, h.run(`(sh -c 'until grep -qx sleep /proc/$PPID/comm; do :; done' & exec sleep 100) &
			until grep -qs "(sh) Z $! " /proc/[0-9]*/stat; do :; done`))
		if got := h.Programs(); !slices.Equal(got, []string{"sleep"}) {
			t.Errorf("beside a zombie, the fence runs %q", got)
		}
	})
}

// Such a process has usually ended by the time that one listing of /proc gets round to reading its status.
func TestProgramsFindsAProcessThatKeepsForkingAndExiting(t *testing.T) {
	inBothModes(t, func(t *testing.T, parents []parent) {
		h := start(t, parents, Limits{})
		must(t, h.run(`hop() { if [ $1 -gt 0 ]; then hop $(($1 - 1)) & else : >done; sleep 100; fi; }; hop 300`))
		for !files.Exists(h.dir + "/done") {
			if len(h.Programs()) == 0 {
				t.Fatal("the fence seems to run nothing")
			}
		}
	})
}
