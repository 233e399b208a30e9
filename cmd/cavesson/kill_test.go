//go:build linux

package main

import (
	"database/sql"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// stubborn is the start of a shell line. It leaves processes that ignore HUP, INT and TERM, one of them with a session of its
// own and no parent.
const stubborn = `trap '' HUP INT TERM; (setsid sleep 300 &); sleep 300 & echo litter >litter; `

// The tag tools raises both defaults.
var (
	kills   = flag.Int("kills", 20, "how many processes TestKillsLeaveNothing kills")
	resumes = flag.Int("resumes", 15, "how many times TestKillsLoseNoTrial kills its run and resumes it")
)

func TestKillsLeaveNothing(t *testing.T) { killRepeatedly(t, *kills) }

// killRepeatedly kills `run` and `fence` in turn. Half of the kills come in the first 15 ms, and the others at any moment. It
// must not run in parallel with other tests, whose processes would be marked too.
func killRepeatedly(t *testing.T, kills int) {
	v := newVictims(t)
	v.markNewProcesses()
	commands := []func() *exec.Cmd{v.run, func() *exec.Cmd { return v.fence("sleep 0.05") }}
	lives := []time.Duration{v.finish(commands[0]()), v.finish(commands[1]())}

	// As a control, the marker must find cavesson, the fence's first process and three commands.
	v.kill(v.fence("sleep 300"), func() { v.await("the control's processes", func(pids []int) bool { return len(pids) >= 5 }) })

	moments := rand.New(rand.NewPCG(4, 11))
	var dying, cleared int
	for i := range kills {
		window := lives[i%2]
		if i%4 < 2 {
			window = 15 * time.Millisecond
		}
		v.kill(commands[i%2](), func() { time.Sleep(time.Duration(moments.Float64() * float64(window))) })
		dying += min(len(v.marked()), 1)
		v.await(fmt.Sprint("the end of every process after kill ", i), func(pids []int) bool { return len(pids) == 0 })
		if i%10 == 9 {
			cleared += len(v.leftovers())
			v.finish(v.run())
			// A cgroup may belong to another test's process that has a victim's number, and then goes by itself.
			for deadline := time.Now().Add(time.Minute); len(v.leftovers()) > 0; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("after kill %d, the next run left %q", i, v.leftovers())
				}
			}
		}
	}
	t.Logf("%d kills; processes were still dying after %d; later runs cleared %d folders and cgroups", kills, dying, cleared)
}

// victims starts the cavesson processes that a test kills, and finds what they leave behind.
type victims struct {
	*testing.T
	temp, task, outs string
	marker           uint64
	killed           map[string]bool // by pid
}

func newVictims(t *testing.T) *victims {
	v := &victims{T: t, temp: t.TempDir(), task: t.TempDir(), outs: t.TempDir(), killed: map[string]bool{}}
	v.must(os.Mkdir(v.task+"/tests", 0o755))
	for name, text := range map[string]string{
		"task.toml": "", "instruction.md": "Anything.", "tests/test.sh": stubborn + "sleep 0.02; echo 1 >/logs/verifier/reward.txt",
	} {
		v.must(os.WriteFile(filepath.Join(v.task, name), []byte(text), 0o644))
	}
	return v
}

// markNewProcesses gives every process that is started from here on a random RLIMIT_LOCKS. The kernel ignores that limit,
// and anyone may read it. Unlike an argument or a variable, it reaches a fence's first process even before its exec.
func (v *victims) markNewProcesses() {
	v.marker = 1<<40 + rand.Uint64N(1<<40)
	var old unix.Rlimit
	v.must(unix.Getrlimit(unix.RLIMIT_LOCKS, &old))
	v.must(unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: v.marker, Max: old.Max}))
	v.Cleanup(func() {
		v.must(unix.Setrlimit(unix.RLIMIT_LOCKS, &old))
		for _, pid := range v.marked() {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	})
}

func (v *victims) must(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

func (v *victims) command(args ...string) *exec.Cmd {
	cmd := exec.Command("cavesson", args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + v.temp, "HOME=" + v.outs + "/home"}
	return cmd
}

func (v *victims) fence(then string) *exec.Cmd {
	return v.command("fence", "--", "sh", "-c", stubborn+then)
}

func (v *victims) run() *exec.Cmd {
	return v.command("run", "--harness", "none", "--tasks", v.task, "--model", "scripted/../../examples/demo-model.yaml",
		"--agent-cmd", stubborn+"sleep 0.02", "--reps", "4", "--jobs", "2", "--out", fmt.Sprint(v.outs, "/", rand.Uint64()))
}

func (v *victims) finish(cmd *exec.Cmd) time.Duration {
	started := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		v.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return time.Since(started)
}

func (v *victims) kill(cmd *exec.Cmd, wait func()) {
	v.must(cmd.Start())
	wait()
	v.must(cmd.Process.Kill())
	v.killed[strconv.Itoa(cmd.Process.Pid)] = true
	_ = cmd.Wait() // it was killed, or had just finished
}

func (v *victims) await(what string, done func(marked []int) bool) {
	for deadline := time.Now().Add(time.Minute); !done(v.marked()); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, pid := range v.marked() {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
				argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				v.Logf("alive: %.60s %q", stat, argv)
			}
			v.Fatalf("waited in vain for %s", what)
		}
	}
}

// marked returns the live processes that carry the marker. It leaves out zombies, which the machine's init may be slow to reap.
func (v *victims) marked() (pids []int) {
	entries, err := os.ReadDir("/proc")
	v.must(err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if limits, _ := os.ReadFile("/proc/" + entry.Name() + "/limits"); strings.Contains(string(limits), fmt.Sprint(v.marker)) && alive(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && (!strings.Contains(string(status), "State:\tZ") || !strings.Contains(string(status), "Threads:\t1\n"))
}

// leftovers lists the temporary files, and the cgroups that are named after a killed process.
func (v *victims) leftovers() []string {
	paths, err := filepath.Glob(v.temp + "/*")
	v.must(err)
	v.must(filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if name, ours := strings.CutPrefix(filepath.Base(path), "cavesson-fence-"); ours {
			if pid, _, _ := strings.Cut(name, "-"); v.killed[pid] {
				paths = append(paths, path)
			}
		}
		return nil
	}))
	return paths
}

func TestKillsLoseNoTrial(t *testing.T) { killAndResume(t, *resumes) }

// killAndResume kills a run at random moments, one time in five with Ctrl-C, and resumes it. Whenever the run finishes before
// its kill, --reps is raised so that there is more to do.
func killAndResume(t *testing.T, kills int) {
	t.Parallel()
	v := newVictims(t)
	v.must(os.WriteFile(v.task+"/tests/test.sh", []byte("sleep 0.03; [ -f done ] && echo 1 >/logs/verifier/reward.txt || echo 0 >/logs/verifier/reward.txt"), 0o644))
	played, err := script.Parse([]byte("rules: [{replies: [{bash: 'sleep 0.02; touch done'}]}]"))
	v.must(err)
	var served atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		played.ServeHTTP(w, r)
	}))
	defer provider.Close()
	out, reps := filepath.Join(v.outs, "run"), 6
	command := func(out string) *exec.Cmd {
		return v.command("run", "--harness", "none", "--tasks", v.task, "--model", "vllm/m", "--base-url", provider.URL+"/v1",
			"--reps", fmt.Sprint(reps), "--jobs", "2", "--out", out, "--resume")
	}
	life := v.finish(command(out + "-timing"))
	served.Store(0)

	moments, seen := rand.New(rand.NewPCG(6, 1)), map[string]string{}
	for killed := 0; killed < kills; {
		cmd, signal := command(out), syscall.SIGKILL
		var complaint strings.Builder
		cmd.Stderr = &complaint
		if moments.IntN(5) == 0 {
			signal = syscall.SIGINT
		}
		v.must(cmd.Start())
		timer := time.AfterFunc(time.Duration(moments.Float64()*float64(life)), func() { _ = cmd.Process.Signal(signal) })
		_ = cmd.Wait() // the status is read below
		timer.Stop()
		switch cmd.ProcessState.ExitCode() {
		case 0:
			reps += 6
		case -1, exitInterrupted:
			killed++
		default:
			t.Fatalf("after %d kills: %s", killed, complaint.String())
		}
		v.graded(out, seen)
	}
	v.finish(command(out))
	v.graded(out, seen)

	db, err := sql.Open("sqlite", out+"/ledger.db")
	v.must(err)
	defer func() { _ = db.Close() }()
	const query = "SELECT count(reward), count(DISTINCT iif(reward = 1, rep, NULL)), count(*), sum(model_calls) FROM trials"
	var counted, distinct, tries, calls int64
	v.must(db.QueryRow(query).Scan(&counted, &distinct, &tries, &calls))
	// Of each try that was cut off, one call may have been under way.
	n := int64(reps)
	if len(seen) != reps || counted != n || distinct != n || calls < served.Load()-(tries-n) || calls > served.Load()+(tries-n) {
		t.Errorf("of %d trials, %d have a result and %d a row, %d of them with a reward of 1; the ledger has %d calls of %d",
			reps, len(seen), counted, distinct, calls, served.Load())
	}
	if _, err := os.Stat(out + "/running"); err == nil {
		t.Error("a trial is left under way")
	}
	t.Logf("%d kills, %d trials, %d tries; the ledger has %d of %d calls", kills, reps, tries, calls, served.Load())
}

// graded adds the run's graded trials to seen, and fails if one that was seen before has changed or gone.
func (v *victims) graded(out string, seen map[string]string) {
	stored, err := runfolder.Open(out)
	if err != nil && len(seen) == 0 {
		return // the run has not made its folder yet
	}
	v.must(err)
	found := 0
	for r, err := range stored.Results() {
		v.must(err)
		if r.Status == trial.Error {
			continue
		}
		key, now := fmt.Sprint(r.Rep), fmt.Sprint(r.Try, r.StartedAt)
		found++
		if seen[key] != "" && seen[key] != now || *r.Reward != 1 {
			v.Fatalf("trial %s was %q, and is now %+v", key, seen[key], r)
		}
		seen[key] = now
	}
	if found != len(seen) {
		v.Fatalf("%d of %d results are left", found, len(seen))
	}
}
