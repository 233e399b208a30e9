package checkpoint

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// everyKind makes a file of every kind in the working folder.
const everyKind = `
	mkdir -p z/y 'a b' empty; echo 1 >z/y/m; echo 2 >z/c; echo 3 >z/x; echo 4 >z/a; mv z/c z/k; : >nothing
	echo odd >$'\xff\n"%'; ln -s /etc/passwd link; ln -s $'\xfe' z/dangling; mkfifo pipe; tool socket socket
	echo shared >one; ln one z/two; ln one 'a b/three'; ln pipe z/pipe
	echo head >sparse; truncate -s 3M sparse; echo tail >>sparse; truncate -s 5M sparse; truncate -s 2M hole
	head -c 1100000 /dev/urandom >large
	echo s >setid; chmod 6755 setid; chmod 1770 empty; chmod 444 z/x
	touch -d '2001-02-03 04:05:06.123456789' z/a; touch -d 2400-01-01 nothing; touch -h -d 1999-01-01 link; chmod 555 z/y
`

const changeTaskFiles = `
	echo more >>edit; rm gone; chmod 600 dir/a; ln dir/b linked; tool xattr dir user.note $'\xff'; tool xattr one user.empty ''
	rm -r swap; mkdir swap; echo f >swap/f; mv old new; echo file >old
`

func TestLikeDockerARestoredWorldIsTheSame(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`for dir in /tmp ~ /dev/shm ` + fence.State + ` /app; do cd $dir;` + everyKind + `done;` + changeTaskFiles)
		if w.fence.Policy().SeveralUsers {
			w.run(`chown -h 1000:65534 {/app,/dev/shm}/{z,link,one,socket} keep; chmod 4750 one`)
		}
		restored := w.branch()
		if s.start(t, nil).dump() == w.dump() {
			t.Error("a fresh world looks the same, so the comparison shows nothing")
		}
		expectSame(t, string(must(os.ReadFile(restored.capture()+"/changes.json"))), string(must(os.ReadFile(w.capture()+"/changes.json"))))
	})
}

func TestLikeDockerABranchOfABranchIsTheSame(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`rm -r old gone dir/a; echo new >new; echo more >>edit; mkdir made; echo 1 >made/x; echo 2 >/tmp/t; echo 3 >~/h`)
		w = w.branch().branch()
		w.run(`mkdir old; rm -r made /tmp/t; echo again >>new`)
		w = w.branch()
		w.run(`mv dir moved; mkdir dir; cp -p moved/b dir/; mv moved/sub dir/`)
		w.branch()
	})
}

func TestLikeDockerEarlierWorkIsNotStoredAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		first := s.start(t, nil)
		first.run(`mkdir p q r s; echo earlier >r/big; echo x >p/x; ln p/x q/y; echo u >s/u; echo v >s/v; tool xattr r user.a b; rm gone`)
		s.earlier = must(workspace.Load(first.capture()))
		w := s.start(t, nil)
		w.run(`mv q renamed; rm s/u; tool unxattr r user.a; echo back >gone; touch /tmp ~`)
		w.branch()
		if strings.Contains(strings.Join(stored(w.dir), ""), "earlier") {
			t.Error("a file that has not changed was stored")
		}
	})
}

func TestEveryWriteIsNoticed(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`echo a >/dev/shm/m; echo a >m; touch /tmp ~; sleep 0.02`)
		w.take()
		for _, script := range []string{
			`tool map m; tool map /dev/shm/m`,
			`mkdir tmp; ln dir/a tmp/a; echo x >>tmp/a; rm -r tmp`,
			`echo x >>dir/sub/c; mkdir -p dir/sub/d/e; echo x >dir/sub/d/e/f`,
			`echo y >>dir/sub/d/e/f; chmod 700 old`,
			`mv dir/sub away; echo z >>away/d/e/f; mv away dir/sub`,
			`ln dir/sub/c old/c`,
			`echo y >>old/c; rm old/c`,
			`cp -p edit /tmp/was; echo -n EDIT >edit; touch -r /tmp/was edit`,
		} {
			w.run(script)
			w.branch()
		}
	})
}

// A kernel that stamps files by the tick gives two quick writes the same times.
func TestAFileFromTheTickOfAScanIsReadAgain(t *testing.T) {
	t.Parallel()
	p := must(openOnHost(t.TempDir(), ""))
	defer p.top.Close()
	notifier := newNotifier()
	defer notifier.close()
	p.watcher = notifier.newWatcher()
	check(os.WriteFile(p.top.Name()+"/f", nil, 0o644))
	for _, recent := range []bool{true, false} {
		check(p.scan(t.Context(), false))
		n := p.last.child("f")
		n.recent, n.described = recent, &entry{}
		check(p.scan(t.Context(), false))
		if forgotten := p.last.child("f").described == nil; forgotten != recent {
			t.Errorf("recent is %v, and forgotten %v", recent, forgotten)
		}
	}
	changed := p.last.child("f").changed
	if s := (scanner{began: changed}); !s.isRecent(changed) {
		t.Error("a change in the tick of the scan is not recent")
	}
}

func TestOnlyTheFoldersThatChangedAreScanned(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`mkdir many; touch many/{1..100}`)
		w.take()
		place := w.recorder.places[0]
		before := place.visited
		w.run(`echo more >>dir/sub/c`)
		w.take()
		if before < 100 || place.visited > 20 {
			t.Errorf("the scans read %d and then %d names", before, place.visited)
		}
	})
}

// The kernel refuses a user more than so many watches.
func TestChangesAreFoundWithoutWatches(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`echo a >/dev/shm/m; echo a >>dir/sub/c; touch /tmp ~; sleep 0.02`)
		w.take()
		w.recorder.notifier.close()
		for _, p := range w.recorder.places {
			p.watcher.blind = true
		}
		w.run(`tool map /dev/shm/m; echo b >>dir/sub/c`)
		w.branch()
	})
}

func TestOnlyWhatIsNewIsStored(t *testing.T) {
	everywhere(t, func(t *testing.T, s setting) {
		w := s.start(t, nil)
		w.run(`echo twice >a; echo twice >/tmp/b`)
		first := w.take()
		w.run(`cat keep a /tmp/b; ls -R`)
		if again := w.take(); again.header.Listing != first.header.Listing || again.header.History.Peaks.Output == 0 {
			t.Errorf("after reading, the checkpoint is %+v, and it was %+v", again.header, first.header)
		}
		w.run(`echo twice >c`)
		w.take()
		all := strings.Join(stored(w.dir), "")
		if strings.Count(all, "twice") != 1 || strings.Contains(all, "keep") {
			t.Errorf("the store holds %s", all)
		}
		branch := s.start(t, first)
		for content := range branch.take().listing.contents() {
			if !files.Same(w.dir+"/"+content, branch.dir+"/"+content) {
				t.Error("a branch has stored its source's content again")
			}
		}
	})
}

func TestMountsInAFolderInMemoryAreLeftAlone(t *testing.T) {
	t.Parallel()
	s := setting{root: onHost(t, "f"), mounts: []fence.Mount{{Source: onHost(t, "given").Files, Target: fence.Home + "/.config/input"}}}
	s.root.Workdir = "/tmp/work"
	w := s.start(t, nil)
	w.run(`echo 1 >>f; echo 2 >../beside; echo 3 >~/.config/mine`)
	if got := s.start(t, w.take()).run(`cat f ../beside ~/.config/mine ~/.config/input/given`); got != "f1\n2\n3\ngiven" {
		t.Errorf("the restored world has %q", got)
	}
}

func TestTheHistoryIsCarriedOver(t *testing.T) {
	t.Parallel()
	s := setting{root: inImage(t)}
	s.config.Hosts = must(egress.Parse([]string{"a.test", "b.test"}))
	s.config.Limits.OutputBytes = 1000
	w := s.start(t, nil)
	// The fence's own resolver answers these, and asks no other.
	w.run(`tool lookup a.test; tool lookup refused.test; head -c 600 /dev/zero; chown 1000 keep 2>/dev/null || :`)
	address := w.run(`tool lookup b.test`)
	c := w.take()
	h := c.header.History
	if len(h.Network.Connections) != 1 || h.Peaks.Output < 600 || (h.SecondUser == "") != hostid.Current().Several() {
		t.Errorf("the history is %+v", h)
	}
	restored := s.start(t, c)
	got := must(restored.fence.History())
	if !reflect.DeepEqual(got.Network, h.Network) || got.SecondUser != h.SecondUser || got.Peaks.Memory < h.Peaks.Memory {
		t.Errorf("the restored history is %+v, want %+v", got, h)
	}
	if again := restored.run(`tool lookup b.test`); again != address {
		t.Errorf("b.test is at %s, and was at %s", again, address)
	}
	_, _ = restored.fence.Run(t.Context(), fence.Command{Args: []string{"head", "-c", "600", "/dev/zero"}, Stdout: new(strings.Builder)})
	if report := restored.fence.Close(); !strings.Contains(report.Exceeded, "output") {
		t.Errorf("the earlier output did not count: %+v", report)
	}
}

func TestRestoredMemoryCountsAsTheFences(t *testing.T) {
	t.Parallel()
	const size = 48 << 20
	s := setting{root: onHost(t)}
	w := s.start(t, nil)
	w.run(`head -c 48M /dev/zero >/tmp/large`)
	c := w.take()
	c.header.History.Peaks.Memory = 0
	restored := s.start(t, c)
	for restored.take().header.History.Peaks.Memory == 0 { // Wait for the first sample.
		restored.run("sleep 0.05")
	}
	restored.run("sleep 0.15")
	if peak := restored.fence.Close().Memory.Peak; peak < size {
		t.Errorf("the fence has used %d bytes of memory, want at least %d", peak, size)
	}
}

// Random commands, with a checkpoint after some of them, and now and then a branch in which the rest go on.
func TestRandomWorldsAreRestored(t *testing.T) {
	commands := []string{
		"echo $RANDOM >>%s", "mkdir -p %s", "rm -rf %s", "mv -T %s %s", "ln -T %s %s", "ln -sT /none %s", "cp -aT %s %s", "chmod +t %s", "touch -hc %s",
		"mkfifo %s.pipe",
	}
	everywhere(t, func(t *testing.T, s setting) {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				pick := func(from ...string) string { return from[random.IntN(len(from))] }
				w := s.start(t, nil)
				for step := range 30 {
					script := ""
					for range 4 {
						command := pick(commands...)
						for strings.Contains(command, "%s") {
							path := pick("", "", "", "/dev/shm/") + pick("", "dir/", "dir/sub/", "old/") + pick("dir", "sub", "old", "a", "c", "keep")
							command = strings.Replace(command, "%s", path, 1)
						}
						script += command + " || :; "
					}
					w.run(script)
					w.take()
					if step%6 == 5 {
						w = w.branch()
					}
				}
			})
		}
	})
}

var seeds = flag.Int("seeds", 1, "how many worlds TestRandomWorldsAreRestored tries")
