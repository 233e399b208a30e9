package run

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A role is one kind of task in a load. Its name is also its word for the puppet.
type role struct {
	name          string
	share         int    // of the benchmark's 50 tasks
	command, test string // the agent's, and what the tests do before they grade
	reward        float64
	reason        string
	fault         string // the reason under the puppet, if that faults
}

// outage is the role whose provider is away until the run is resumed.
const outage = "outage"

var roles = []role{
	{name: "solves", share: 28, command: ": > done", reward: 1},
	{name: "fails", share: 6, command: "false"},
	{name: "panic", share: 3, command: ": > done", reward: 1, fault: "panicked"},
	{name: "part", share: 2, command: ": > done", reward: 1, fault: "invalid decision"},
	{name: "hoard", share: 1, command: ": > done", reward: 1, fault: "memory"},
	{name: "memory", share: 1, command: ": > done; head -c 1G /dev/zero | tail >/dev/null", reward: 1},
	{name: "processes", share: 1, command: ": > done; for i in {1..200}; do sleep 600 & done; wait", reward: 1, reason: "processes"},
	{name: "disk", share: 1, command: ": > done; head -c 1100K /dev/zero > file; sleep 600", reward: 1, reason: "of disk"},
	{name: "output", share: 1, command: ": > done; yes | head -c 10M", reward: 1},
	{name: "loud-tests", share: 1, command: ": > done", test: "[ -f done ] && head -c 2M /dev/zero; ", reason: "of output"},
	{name: "daemon", share: 1, command: ": > done; setsid sleep 600 >&- 2>&- &", test: "sleep 600 & ", reward: 1},
	{name: "kills", share: 1, command: ": > done; kill -9 -1", reward: 1, reason: "the agent exited"},
	{name: outage, share: 2, command: ": > done", reward: 1},
	// The last, since it takes seconds. Fuel stops it, or on a machine that is busy enough the clock.
	{name: "spin", share: 1, command: ": > done", reward: 1, fault: "puppet: start ran "},
}

// A load is a run of many roles, under the puppet and bare, against a provider that fails one request in seven.
type load struct {
	*rig
	roles    map[string]role // by task
	server   *httptest.Server
	scratch  string
	mended   atomic.Bool
	asked    atomic.Int64
	answered atomic.Int64
}

func newLoad(t testing.TB, roles []role, copies func(role) int) *load {
	l := &load{rig: newRig(t, puppet, runfolder.Bare), roles: map[string]role{}, scratch: t.TempDir()}
	t.Setenv("TMPDIR", l.scratch)
	l.Sandboxes.Agent.Limits = limit.Limits{MemoryBytes: loadMemory, Processes: 64, DiskBytes: mib, OutputBytes: mib}
	l.Sandboxes.Oracle.Limits, l.Retry.Down, l.Retry.Silent = l.Sandboxes.Agent.Limits, time.Minute, time.Minute
	l.Retry.Outage = time.Minute
	for _, r := range roles {
		for i := range copies(r) {
			name := fmt.Sprint(r.name, i)
			l.roles[name] = r
			l.task(name, r.name+" "+r.command, r.test+wantsDone)
		}
	}
	l.server = l.listen(l)
	return l
}

// listen points the rig at a provider that, unlike its own, remembers no request.
func (r *rig) listen(provider http.Handler) *httptest.Server {
	server := httptest.NewServer(provider)
	r.t.Cleanup(server.Close)
	r.Models = []*model.Model{must(model.NewCatalog(func(string) string { return key }).Resolve("openai/m", server.URL+"/v1"))}
	return server
}

// answer writes a completion that runs command, or without one says that the work is done.
func answer(w http.ResponseWriter, id, command string) {
	message, finish := `"content": "Done."`, "stop"
	if command != "" {
		arguments := must(json.Marshal(string(must(json.Marshal(map[string]string{"command": command})))))
		message = fmt.Sprintf(`"tool_calls": [{"id": %q, "type": "function", "function": {"name": "bash", "arguments": %s}}]`, id, arguments)
		finish = "tool_calls"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices": [{"finish_reason": %q, "message": {"role": "assistant", %s}}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}`, finish, message)
}

func (l *load) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	messages := gjson.GetBytes(body, "messages").Array()
	if len(messages) == 1 { // the gateway asks whether the provider is up at all
		answer(w, "probe", "")
		return
	}
	word, command, _ := strings.Cut(messages[1].Get("content").Str, " ")
	if len(messages) > 2 {
		command = ""
	}
	switch n := l.asked.Add(1); {
	case word == outage && command == "" && !l.mended.Load(): // after a call that was paid for
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	case n%1000 == 10: // rare, since each one halves the trials at once
		w.WriteHeader(http.StatusTooManyRequests)
	case n%21 == 0:
		w.WriteHeader(http.StatusInternalServerError)
	case n%21 == 7:
		panic(http.ErrAbortHandler)
	case n%21 == 14:
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, `{"choices": [`)
	default:
		l.answered.Add(1)
		answer(w, "call", command)
	}
}

// run runs the load, and resumes it with the provider mended. Each half must lose nothing and leave nothing.
func (l *load) run(progress func(done int)) {
	for _, resume := range []bool{false, true} {
		l.Resume = resume
		l.mended.Store(resume)
		run, done := l.create(), 0
		before := takeCensus(l.scratch)
		summary := must(run.Execute(context.Background(), func(*trial.Result) {
			done++
			if !resume {
				progress(done)
			}
		}))
		l.expectNoLeak(before)
		l.close()
		l.expectResults(summary)
		if done+summary.Resumed != summary.Planned {
			l.t.Errorf("%d trials ran and %d were resumed, of %d", done, summary.Resumed, summary.Planned)
		}
	}
}

// expectNoLeak looks before the run is closed, which would sweep up after the trials.
func (l *load) expectNoLeak(before census) {
	const firstUse = 3 // descriptors and goroutines that are started once, and kept
	l.server.CloseClientConnections()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		c := takeCensus(l.scratch)
		if c.goroutines <= before.goroutines+firstUse && c.descriptors <= before.descriptors+firstUse &&
			c.mounts <= before.mounts && c.cgroups == 0 && c.processes == 0 && c.scratch < before.scratch+16<<10 {
			return
		} else if time.Now().After(deadline) {
			l.t.Errorf("the trials left something behind\nbefore: %v\nafter:  %v", before, c)
			return
		}
	}
}

// expectResults checks the folder against the roles, and the ledger against the folder and the provider.
func (l *load) expectResults(summary *Summary) {
	db := must(sql.Open("sqlite", filepath.Join(l.Out, "ledger.db")))
	defer db.Close()
	files, tries := must(filepath.Glob(filepath.Join(l.Out, "trials", "*/*/*", trial.ResultFile))), 0
	for _, file := range files {
		var got trial.Result
		must(0, json.Unmarshal(must(os.ReadFile(file)), &got))
		want := l.want(got.Harness, got.Task)
		if got.Status != want.Status || got.Try != want.Try || !strings.Contains(got.Reason, want.Reason) || want.Reason == "" && got.Reason != "" ||
			rewardOf(got) != rewardOf(want) || filepath.Dir(file) != (&runfolder.Folder{Dir: l.Out}).TrialDir(got.Harness, got.Task, got.Rep) {
			l.t.Errorf("%s: want %s, %v and %q at try %d; got %s, %v and %q at try %d",
				file, want.Status, rewardOf(want), want.Reason, want.Try, got.Status, rewardOf(got), got.Reason, got.Try)
		}
		if left := slices.Contains(got.Flags, audit.FlagLeftBehind); left != (l.roles[got.Task].name == "daemon") {
			l.t.Errorf("%s has the flags %q", file, got.Flags)
		}
		var row trial.Result
		must(0, db.QueryRow("SELECT status, reward FROM trials WHERE harness = ? AND task = ? AND rep = ? AND try = ?",
			got.Harness, got.Task, got.Rep, got.Try).Scan(&row.Status, &row.Reward))
		tries += got.Try
		if row.Status != got.Status || rewardOf(row) != rewardOf(got) {
			l.t.Errorf("%s: the ledger has %s and %v", file, row.Status, rewardOf(row))
		}
	}
	var rows, calls int64
	must(0, db.QueryRow("SELECT count(*), sum(model_calls) FROM trials").Scan(&rows, &calls))
	if planned := len(l.Harnesses) * len(l.roles) * l.Reps; len(files) != planned || summary.Left != 0 || rows != int64(tries) || calls != l.answered.Load() {
		l.t.Errorf("%d results of %d, with %d left; %d rows for %d tries; %d model calls booked of %d answered",
			len(files), planned, summary.Left, rows, tries, calls, l.answered.Load())
	}
}

func (l *load) want(harness, task string) trial.Result {
	switch r := l.roles[task]; {
	case r.fault != "" && harness != runfolder.Bare:
		return trial.Result{Status: trial.HarnessFault, Reward: new(0.0), Reason: r.fault, Try: 1}
	case r.name != outage:
		return trial.Result{Status: trial.Graded, Reward: &r.reward, Reason: r.reason, Try: 1}
	case l.Resume:
		return trial.Result{Status: trial.Graded, Reward: &r.reward, Try: 2}
	}
	return trial.Result{Status: trial.Error, Reason: "503", Try: 1}
}

// rewardOf returns -1 for null.
func rewardOf(r trial.Result) float64 { return *cmp.Or(r.Reward, new(-1.0)) }

func TestALoadLosesNothingAndLeavesNothing(t *testing.T) {
	l := newLoad(t, roles[:len(roles)-1], func(role) int { return 1 })
	l.Harnesses, l.Jobs = []string{puppet}, 8
	busy := false
	l.run(func(int) { busy = busy || descendants() > 0 && size(l.scratch) > 0 })
	if !busy {
		t.Error("the census never saw a trial at work")
	}
}

// BenchmarkLoad prints a census after each tenth of the trials. It may take 4 GiB of memory and 2 GiB of disk.
func BenchmarkLoad(b *testing.B) {
	for _, trials := range []int{500, 10_000} {
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			for b.Loop() {
				l := newLoad(b, roles, func(r role) int { return r.share })
				l.Jobs, l.Reps = 64, trials/len(l.roles)/len(l.Harnesses)
				var looks sync.WaitGroup // aside, or the run would drain meanwhile
				started, cpu := time.Now(), treeCPU()
				l.run(func(done int) {
					at := time.Since(started)
					if done%(trials/10) == 0 {
						looks.Go(func() { fmt.Printf("%5d trials, %4.0f s: %v\n", done, at.Seconds(), takeCensus(l.scratch)) })
					}
					if done == trials {
						looks.Wait()
					}
				})
				b.ReportMetric(float64(treeCPU()-cpu)/1e6/float64(trials), "cpu-ms/trial")
				b.ReportMetric(float64(size(l.Out)/int64(trials)>>10), "folder-KiB/trial")
				b.ReportMetric(float64(l.asked.Load()-l.answered.Load()), "failed-requests")
			}
		})
	}
}

// loadMemory is the limit on the memory of each fence in a load.
var loadMemory int64 = 64 << 20
