//go:build linux

package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
)

func TestAWorkerAndAGraderServeRunEvalAndEvolve(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	alone, hub, far, trusted := l.builder("alone"), l.builder("hub"), l.builder("far"), l.computer("trusted")
	const tasks = " --tasks tasks --model openai/m "
	alone.start("cavesson run --harness none"+tasks+"--out alone-run --base-url %s/v1", alone.provider(labScript).url).exits(0)

	spread := tasks + "--listen " + l.freeAddress() + " --invite invite.json --grader-invite grader.json "
	coordinator := hub.start("cavesson run --harness none" + spread + "--out run").says("Copy invite.json")
	model := far.provider(labScript)
	worker, grader := far.worker(model, 2), trusted.start("cavesson worker --join grader.json --name trusted")
	coordinator.exits(0).says(`none on even #1: graded 1, by far-`).says(`1 worker finished 2 jobs: 2 by far-`)
	l.sameRuns("alone-run", "run")
	for _, r := range l.results("run") {
		if !strings.HasPrefix(r.Worker, "far-") || !strings.HasPrefix(r.Grader, "trusted-") {
			t.Errorf("%s was played by %q, and graded by %q", r.Task, r.Worker, r.Grader)
		}
	}

	var result eval.Result
	hub.start("cavesson eval %s"+spread+"--out evals", l.example("clip")).exits(0).prints(&result)
	if *result.Score != 0.5 || result.Paid.ModelCalls != 2*callsEach {
		t.Errorf("eval gave %+v", result)
	}
	hub.start("cavesson replay %s/trials/clip/even/1", result.Run).exits(0)

	var evolution evolve.Summary
	l.write(".", map[string]string{"idle.yaml": "rules: [{replies: [{calls: [{name: try_draft, arguments: {tasks: [even]}}]}]}]"})
	hub.start("cavesson evolve --from %s"+spread+"--out evolution --proposer-model scripted/idle.yaml --no-holdout --iterations 1 --json",
		l.example("clip")).exits(0).prints(&evolution)
	if seed := evolution.Candidates[0].Training; seed.Mean != 0.5 || model.calls.Load() != 3*2*callsEach {
		t.Errorf("the seed has %+v, after %d calls in all", seed, model.calls.Load())
	}
	if tried := l.results("evolution/runs/c1-draft-1"); len(tried) != 1 || tried[0].Reward == nil {
		t.Errorf("the proposer's draft has the trials %+v", tried)
	}

	// The oracle must not reach the worker. That it is found on the grader shows that the search works.
	if kept := filesContaining(l, oracleCanary, far.temp); len(kept) > 0 || len(filesContaining(l, oracleCanary, trusted.temp)) == 0 {
		t.Errorf("the grader has no oracle, or the worker has these: %q", kept)
	}
	if kept := filesContaining(l, labKey, l.dir, hub.home, hub.temp); len(kept) > 0 {
		t.Errorf("the worker's key is in %q", kept)
	}
	for _, p := range []*process{worker, grader} {
		p.signal(syscall.SIGINT)
		if left, _ := os.ReadDir(p.exits(exitInterrupted).temp); len(left) > 0 {
			t.Errorf("%s left %v", p.name, left)
		}
	}
}

func TestAWorkerThatCannotServeSaysWhy(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	line := "cavesson run --harness none --tasks tasks/even --model openai/m --skip-task-check --listen " + l.freeAddress()
	l.computer("earlier").start(line + " --invite invite.json --out earlier-run").says("Running").signal(syscall.SIGINT)
	l.must(os.Rename(l.path("invite.json"), l.path("earlier.json")))

	coordinator := l.computer("hub").start(line + " --invite invite.json --out run").says("Copy invite.json")
	l.computer("second").start(line + " --invite second.json --out second-run").exits(exitUsage).says("address already in use; write HOST:PORT")
	l.computer("stale").start("cavesson worker --join earlier.json").exits(exitUsage).says("is not that of this invite.*copy the coordinator's present one")
	l.computer("keyless").start("cavesson worker --join invite.json --name keyless").exits(exitUsage).says("OPENAI_API_KEY")

	able := l.computer("able")
	able.worker(able.provider(labScript), 1)
	coordinator.exits(0).says(`keyless-\w+ has handed back a trial: .*OPENAI_API_KEY`).says("graded 1, by able-")
}

// filesContaining lists the files under dirs that contain a text.
func filesContaining(l *lab, text string, dirs ...string) (files []string) {
	for _, dir := range dirs {
		l.must(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() { // a finished job's files may be removed during the walk
				if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
					files = append(files, path)
				}
			}
			return nil
		}))
	}
	return files
}
