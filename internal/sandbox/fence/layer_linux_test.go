package fence_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// session runs a script in a fence of its own.
func session(t *testing.T, root *fence.Root, most limit.Limits, script string) (string, limit.Report) {
	t.Helper()
	f, err := sandbox.Config{Backend: fence.Native, Limits: most}.Start(t.Context(), fence.Spec{Root: root, Self: true})
	check(t, err)
	var out bytes.Buffer
	exit, err := f.Run(t.Context(), fence.Command{Args: []string{"sh", "-ec", script}, Stdout: &out, Stderr: &out})
	if exit != 0 && most == (limit.Limits{}) {
		t.Errorf("status %d and %v: %s", exit, err, &out)
	}
	return out.String(), f.Close()
}

// carry stores root's changes, and rebuilds them on the same image.
func carry(t *testing.T, root *fence.Root) *fence.Root {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	_, err := workspace.CaptureLayer(t.Context(), filepath.Join(root.Changes, fence.Upper), workspace.Options{}, out)
	check(t, err)
	c, err := workspace.Load(out)
	check(t, err)
	fresh := fence.NewRoot(t, root.Layers...)
	check(t, c.ApplyLayer(t.Context(), filepath.Join(fresh.Changes, fence.Upper)))
	return fresh
}

func TestFreshFenceSeesWhatWasLeft(t *testing.T) {
	t.Parallel()
	const view = `
		find /srv /root/* ! -type d -printf '%p %y %m %n %s %T@ %l\n' -o -printf '%p %m %T@\n' | sort
		grep -r . /srv /root | sort`
	root := fence.NewRoot(t, fence.TinyImage(t, `mkdir -p srv/gone/sub srv/replaced srv/to-file srv/kept root; cd srv
		for f in gone/sub/f replaced/old to-file/f kept/f kept/deleted edited to-folder ../root/f; do echo image >$f; done`))
	untouched, _ := session(t, root, limit.Limits{}, view)
	for _, step := range []string{
		`cd /srv; rm -r gone replaced to-file to-folder kept/deleted; mkdir replaced to-folder
		echo a >replaced/new; echo b >to-file; echo c >>edited; ln edited /root/hard; ln -s /nowhere link
		mkdir -p locked/in; echo d >locked/in/f; chmod 0 locked/in/f locked/in locked replaced
		echo e >setuid; chmod 4755 setuid; chmod 3770 kept; touch -h -d @1234567.5 link edited`,
		`cd /srv; mkdir gone; echo f >gone/again; rm -r to-file kept/f; echo g >>/root/hard; mv locked moved`,
	} {
		left, _ := session(t, root, limit.Limits{}, step+view)
		root = carry(t, root)
		seen, _ := session(t, root, limit.Limits{}, view)
		if diff := cmp.Diff(left, seen); diff != "" || seen == untouched {
			t.Fatalf("-left +seen:\n%s", diff)
		}
	}
}

func TestImageChangesCountAsDisk(t *testing.T) {
	t.Parallel()
	layer, most := fence.TinyImage(t, ""), limit.Limits{DiskBytes: 256 << 10}
	const fill = `for i in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; do cat /bin/sh /bin/ls; done >`
	if _, r := session(t, fence.NewRoot(t, layer), most, fill+fence.State+"/f"); r.Exceeded != "" {
		t.Errorf("with nothing changed, got %+v", r)
	}
	if _, r := session(t, fence.NewRoot(t, layer), most, fill+"/tmp/f"); !strings.Contains(r.Exceeded, "of disk") {
		t.Errorf("got %+v", r)
	}
}

// This has its force for an ordinary user, whose watcher cannot pass over a mode.
func TestLockedRootHidesNoMemory(t *testing.T) {
	t.Parallel()
	script := `chmod 0 / /run; for i in 1 2 3 4 5 6 7 8; do cat ` + fence.Self + `; done >` + fence.State + `/f; sleep 20`
	_, r := session(t, fence.NewRoot(t, fence.TinyImage(t, "")), limit.Limits{MemoryBytes: 16 << 20}, script)
	if !strings.Contains(r.Exceeded, "of memory") {
		t.Errorf("got %+v", r)
	}
}
