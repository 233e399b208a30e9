package limit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

func open(t *testing.T, dir string) *disk {
	t.Helper()
	d, err := openDisk([]string{dir})
	must(t, err)
	t.Cleanup(d.close)
	return d
}

func TestOnlyRealBlocksCountAndOnlyOnce(t *testing.T) {
	big := strings.Repeat("x", mib)
	outside, dir := folderWith(t, "big", big), folderWith(t, "big", big, "sparse", "")
	must(t, os.Symlink(outside, dir+"/link"))
	must(t, os.Link(dir+"/big", dir+"/again"))
	must(t, os.Truncate(dir+"/sparse", 1<<30))
	must(t, unix.Mkfifo(dir+"/pipe", 0o600))
	if got, _ := open(t, dir).measure(entriesPerLook, unlinked{}); got > mib+mib/2 {
		t.Errorf("measured %d bytes", got)
	}
}

func TestAWalkSpansLooks(t *testing.T) {
	var pairs []string
	for i := range 100 {
		pairs = append(pairs, fmt.Sprint(i), "")
	}
	d := open(t, folderWith(t, pairs...))
	first, last := d.measure(10, unlinked{})
	for range 15 { // into the second walk
		last, _ = d.measure(10, unlinked{})
	}
	if first > 10*leastBytes || last != 100*leastBytes {
		t.Errorf("measured %d and then %d bytes", first, last)
	}
}

// An ordinary user's watcher cannot see these at a look. Root's can, so for root this shows only that depth hides nothing.
var hidingPlaces = map[string]string{
	"deep":          "for i in $(seq 100); do mkdir d; cd d; done; head -c $size /dev/zero >f",
	"locked":        "mkdir -p a/b; head -c $size /dev/zero >a/b/f; chmod 400 a/b; chmod 0 a",
	"not traceable": "head -c $size /dev/zero >f; (" + fence.Self + " take untraceable 9<f &) | grep -m 1 taken; rm f",
}

func TestHidingGainsNothingAndNeighboursCostNothing(t *testing.T) {
	t.Parallel()
	for name, script := range hidingPlaces {
		for size, tooMuch := range map[string]bool{"1K": false, "8M": true} {
			t.Run(name+" "+size, func(t *testing.T) {
				t.Parallel()
				h := start(t, nil, Limits{})
				must(t, h.run("size="+size+"; "+script))
				w, err := newWatcher(h.fence.Pid(), littleDisk.WithDefaults(), []string{h.dir})
				must(t, err)
				defer w.close()
				w.disk.knownFree += 1 << 50 // as if the file system had lost that much since
				if got := w.look().disk; got > littleDisk.DiskBytes != tooMuch || got > 9*mib {
					t.Errorf("measured %d bytes", got)
				}
				if name == "locked" {
					must(t, h.run(`[ $(stat -c %a a) = 0 ] && chmod 700 a && [ $(stat -c %a a/b) = 400 ]`))
				}
			})
		}
	}
}

func TestWhatEvenAnAuditMissesIsTakenAtItsWorst(t *testing.T) {
	d := open(t, t.TempDir())
	d.knownFree += 1 << 50
	if got := d.audit(mib, unlinked{partial: true}); got < 1<<49 {
		t.Errorf("measured %d bytes", got)
	}
}

func TestAProcessThatForbidsTracingHidesOnlyIfItHoldsAFileOnDisk(t *testing.T) {
	t.Parallel()
	for file, onDisk := range map[string]bool{"/tmp/file": false, "/app/file": true} {
		h := start(t, nil, Limits{})
		must(t, h.run(fmt.Sprintf("(%s take untraceable 9> %s &) | grep -m 1 taken; rm %[2]s", fence.Self, file)))
		tree, err := openTree(h.fence.Pid())
		must(t, err)
		defer tree.close()
		processes := tree.census().processes
		holds := func(dir string) bool { return tree.onDisk(dir+"/fdinfo/", []string{"0", "1", "2", "9"}) }
		if got := slices.ContainsFunc(processes, holds); got != onDisk {
			t.Errorf("%s: on disk is %v", file, got)
		}
		if got := tree.unlinked(processes).partial; got != (onDisk && os.Geteuid() != 0) {
			t.Errorf("%s: out of sight is %v", file, got)
		}
	}
}
