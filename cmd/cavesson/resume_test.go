//go:build linux

package main

import (
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestKillsLoseNoTrial(t *testing.T) { killAndResume(t, 15) }

// killAndResume kills a run at random moments, now and then with Ctrl-C. Whenever it gets through, --reps grows.
func killAndResume(t *testing.T, kills int) {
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
		if cmd.Stdout, cmd.Stderr = io.Discard, &complaint; moments.IntN(5) == 0 {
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
	var counted, distinct, tries, calls int64
	v.must(db.QueryRow("SELECT count(reward), count(DISTINCT iif(reward = 1, rep, NULL)), count(*), sum(model_calls) FROM trials").Scan(&counted, &distinct, &tries, &calls))
	// Of each try that was cut off, one call may have been under way.
	if n := int64(reps); len(seen) != reps || counted != n || distinct != n || calls < served.Load()-(tries-n) || calls > served.Load()+(tries-n) {
		t.Errorf("of %d trials, %d have a result and %d a row, %d of them with a reward of 1; the ledger has %d calls of %d", reps, len(seen), counted, distinct, calls, served.Load())
	}
	if _, err := os.Stat(out + "/running"); err == nil {
		t.Error("a trial is left under way")
	}
	t.Logf("%d kills, %d trials, %d tries; the ledger has %d of %d calls", kills, reps, tries, calls, served.Load())
}

// graded adds the results that count to seen, and fails if one of them has changed or gone.
func (v *victims) graded(out string, seen map[string]string) {
	stored, err := runfolder.Open(out)
	if err != nil && len(seen) == 0 {
		return // it has not begun
	}
	v.must(err)
	found := 0
	for r, err := range stored.Results() {
		if v.must(err); r.Status == trial.Error {
			continue
		}
		key, now := fmt.Sprint(r.Rep), fmt.Sprint(r.Try, r.StartedAt)
		if found++; seen[key] != "" && seen[key] != now || *r.Reward != 1 {
			v.Fatalf("trial %s was %q, and is now %+v", key, seen[key], r)
		}
		seen[key] = now
	}
	if found != len(seen) {
		v.Fatalf("%d of %d results are left", found, len(seen))
	}
}
