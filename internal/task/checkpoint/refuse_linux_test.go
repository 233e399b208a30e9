package checkpoint

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

func (w *world) expectRefusal(want string) {
	w.t.Helper()
	if _, err := w.recorder.Take(w.t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testSecret) {
		w.t.Errorf("Take returned %v, want %q", err, want)
	}
}

func TestLikeDockerWhatCannotBeRestoredIsRefused(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		for _, c := range []struct{ script, want string }{
			{`echo ` + testSecret + ` >x/f`, "secret"},
			{`head -c 1048570 /dev/zero >x/f; echo ` + testSecret + ` >>x/f`, "secret"},
			{`: >x/` + testSecret, "secret"},
			{`ln -s ` + testSecret + ` x/l`, "secret"},
			{`tool xattr x user.a ` + testSecret, "secret"},
			{`: >x/f; tool reserve x/f`, "room reserved"},
			{`mkdir -p x/$(printf 'd/%.0s' {1..130})`, "more than 128 folders"},
		} {
			w.run("mkdir x; " + c.script)
			w.expectRefusal(c.want)
			w.expectRefusal(c.want)
			w.run("rm -r x")
			w.take()
		}
		if strings.Contains(strings.Join(stored(w.dir), ""), testSecret) {
			t.Error("the secret was stored")
		}

		w.run(`echo locked >f; chmod 0 f; touch /tmp ~`)
		if hostid.Current().Several() { // Then we may read it.
			expectSame(t, s.start(t, w.take()).run(`stat -c %a f; chmod 600 f; cat f`), "0\nlocked\n")
		} else {
			w.expectRefusal("permission denied")
		}
		w.run(`rm -f f; tool shm`)
		w.expectRefusal("System V")
	})
}

func TestMoreThanTheBoundIsRefused(t *testing.T) {
	t.Parallel()
	w := setting{root: onHost(t)}.start(t, nil)
	w.recorder.writer.room = 1 << 20
	w.run(`head -c 600K /dev/urandom >f; truncate -s 100G hole`)
	w.take()
	w.run(`head -c 600K /dev/urandom >f`)
	w.expectRefusal("may hold only")
}

func TestAWorkingFolderThatIsGoneIsRefused(t *testing.T) {
	t.Parallel()
	w := setting{root: inImage(t)}.start(t, nil)
	w.take()
	w.run(`rm -r /app`)
	w.expectRefusal("/app")
}

func TestAVolumeIsRefused(t *testing.T) {
	t.Parallel()
	volume := scratch(t)
	check(fence.Give(volume))
	w := setting{root: onHost(t), mounts: []fence.Mount{{Source: volume, Target: "/data", Writable: true}}}.start(t, nil)
	w.expectRefusal("at /data")
}

func TestATakeThatWasInterruptedLosesNothing(t *testing.T) {
	t.Parallel()
	w := setting{root: onHost(t, taskFiles...)}.start(t, nil)
	w.run(`echo more >>dir/a`)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.recorder.Take(ctx); err == nil {
		t.Error("Take ignored its context")
	}
	w.branch()
	w.recorder.Close()
	w.expectRefusal("ended")
}

func TestLinksAreNotFollowedOnTheHost(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		outside := onHost(t, "sub/host-only").Files
		w := s.start(t, nil)
		w.run(`rm -r dir; ln -s ` + outside + ` dir; ln -s ` + outside + `/sub/host-only /dev/shm/f; touch /tmp ~`)
		if _, err := os.Stat(w.copy.Dir() + strings.TrimPrefix(s.root.Workdir, w.recorder.places[0].target) + "/dir/sub/host-only"); err != nil {
			t.Fatalf("the link leads nowhere on the host: %v", err)
		}
		w = w.branch()
		w.run(`rm dir; mkdir -p dir/sub; echo inside >dir/sub/host-only`)
		w.branch()
		if got := string(must(os.ReadFile(outside + "/sub/host-only"))); got != "sub/host-only" {
			t.Errorf("the host's file holds %q", got)
		}
		for _, content := range stored(w.dir) {
			if content == "sub/host-only" {
				t.Error("the host's file was stored")
			}
		}
	})
}

func TestExportAndDamage(t *testing.T) {
	t.Parallel()
	w := setting{root: onHost(t, taskFiles...)}.start(t, nil)
	w.run(`echo superseded >f`)
	w.take()
	w.run(`echo final >f; echo temporary >/tmp/g`)
	name, to := must(w.recorder.Take(t.Context())), t.TempDir()+"/new"
	check(Export(w.dir, name, to))
	check(Export(w.dir, name, to))
	check(os.RemoveAll(w.dir))
	expectSame(t, w.start(t, must(Open(to, name))).dump(), w.dump())
	exported := must(filepath.Glob(to + "/*"))
	if len(exported) != 4 {
		t.Errorf("exported %q, want the checkpoint, its listing and two files", stored(to))
	}
	for _, path := range exported {
		whole := must(os.ReadFile(path))
		for _, damaged := range [][]byte{nil, whole[:len(whole)-1], make([]byte, len(whole)), append(whole, ' ')} {
			check(os.WriteFile(path, damaged, 0o644))
			if _, err := Open(to, name); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("with %q in place of %q, Open returned %v", damaged, whole, err)
			}
		}
		check(os.WriteFile(path, whole, 0o644))
	}
}

func TestABadListingIsRefused(t *testing.T) {
	t.Parallel()
	var copies []*entry
	for name := range strings.SplitSeq("abcde", "") {
		copies = append(copies, &entry{Name: workspace.Text(name), Kind: regular, Size: maxStored, Extents: []workspace.Extent{{Size: maxStored}}})
	}
	for want, entries := range map[string][]*entry{
		"take more than":   copies,
		"outside the file": {{Name: "a", Kind: regular, Size: 1, Extents: []workspace.Extent{{Offset: -1, Size: 2}}}},
		"":                 {{Name: "fine", Kind: regular}},
		"plain name":       {{Name: "../up", Kind: regular}},
		"listed twice":     {{Name: "a", Kind: folder}, {Name: "a", Kind: symlink, Target: "/"}},
		"both":             {{Name: "a", Kind: symlink, Target: "/", Entries: []*entry{{Name: "b", Kind: regular}}}},
		"not a SHA-256":    {{Name: "a", Kind: regular, Content: "../up"}},
		"unknown kind":     {{Name: "a", Kind: "device"}},
		"empty entry":      {nil},
	} {
		w := &writer{store: store(t.TempDir()), room: maxStored, stored: map[string]bool{}}
		files := must(w.putJSON(listing{Files: &entry{Name: ".", Kind: folder, Kept: true, Entries: entries}}))
		_, err := Open(string(w.store), must(w.putJSON(header{Format: format, Listing: files})))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Open returned %v, want %q", err, want)
		}
	}
}

func TestAListingThatWouldFillMemoryIsRefused(t *testing.T) {
	t.Parallel()
	dir, data := t.TempDir(), `{"history":{"network":{"connections":[`+strings.Repeat("{},", 1<<20)+`{}]}}}`
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(data)))
	check(store(dir).write(name, strings.NewReader(data)))
	if _, err := Open(dir, name); err == nil || !strings.Contains(err.Error(), "too many") {
		t.Errorf("Open returned %v", err)
	}
}

func TestAWriteDuringATakeIsNoticed(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.take()
		check(w.recorder.checkStill())
		w.run(`echo more >>dir/sub/c`)
		if err := w.recorder.checkStill(); err == nil {
			t.Error("the files seem to stand still")
		}
	})
}
