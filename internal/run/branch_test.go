package run

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const bare = runfolder.Bare

// stopped is the sharing of a trial that refuses the first stop, at this turn, and then pays for a command and another stop.
func stopped(from string, turn uint32, commands int) sharing {
	return sharing{from: from, hook: abi.HookStop, turn: turn, commands: commands, paid: 2}
}

func TestACandidateThatNeverActsGetsTheSameTrial(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("task", lines("guard", "echo $RANDOM$RANDOM | tee drawn", "mktemp; cat /etc/passwd"), "echo $RANDOM$RANDOM; echo 0.$RANDOM > /logs/verifier/reward.txt")
	r.run()
	first := r.expect(bare, "task", trial.Graded, *must(must(runfolder.Open(r.Out)).Result(bare, "task", 1)).Reward, "")
	second := r.expectSharing("actor", "task", *first.Reward, sharing{from: bare, whole: true, hook: abi.HookStop, turn: 3, commands: 2})
	if len(r.requests) != 3 || second.Usage != first.Usage.AsShared() || second.Episode != first.Episode || second.Acts != "" {
		t.Errorf("%d requests; %+v", len(r.requests), second)
	}
	if diff := cmp.Diff([]any{first.Flags, first.EpisodeMS, first.GradingMS}, []any{second.Flags, second.EpisodeMS, second.GradingMS}); diff != "" {
		t.Error(diff)
	}

	// The copy stands without its source.
	drawn, logs := r.file(bare, "task", "changes/drawn"), must(files.ReadTree(os.DirFS(filepath.Join(r.Out, "oracle", bare)), "."))
	must(0, os.RemoveAll(filepath.Join(r.Out, "trials", bare)))
	if r.file("actor", "task", "changes/drawn") != drawn || !cmp.Equal(logs, must(files.ReadTree(os.DirFS(filepath.Join(r.Out, "oracle", "actor")), "."))) {
		t.Error("it lacks the work, or the tests' output")
	}
	if !strings.Contains(r.file("actor", "task", "trace.jsonl"), "actor was here") || !strings.Contains(r.file("actor", "task", "receipt.json"), "trials/none/task/1") {
		t.Error("its trace lacks its own notes, or its receipt its source")
	}
	for _, left := range []string{runfolder.BranchesDir, "trials/actor/task/1/tape"} {
		if files.Exists(filepath.Join(r.Out, left)) {
			t.Errorf("the finished run still has %s", left)
		}
	}
}

// Each task's last line comes after the branch, and passes only in the world that the model was told of.
func TestABranchGetsTheWorldThatTheModelWasToldOf(t *testing.T) {
	t.Parallel()
	const server = "(while :; do sleep 0.01; done) > /dev/null 2>&1 & echo $!"
	cases := map[string]struct {
		script []string
		want   sharing
	}{
		"temporary-name": {[]string{"mktemp -d", "echo kept > {1}/file", "", "[ $(<{1}/file) = kept ] && : > done"}, stopped(bare, 3, 2)},
		"home":           {[]string{"echo $RANDOM | tee ~/drawn", "", "[ $(<~/drawn) = {1} ] && : > done"}, stopped(bare, 2, 1)},
		"shell-state": {
			[]string{"top=$PWD; cd $(mktemp -d); export DRAWN=$RANDOM; mark() { : > $top/done; }; echo $PWD/$DRAWN", "", `[ $PWD/$(bash -c 'echo $DRAWN') = {1} ] && mark`},
			stopped(bare, 2, 1),
		},
		"server":       {[]string{"mktemp", server, "echo $(date +%T.%N) started; echo took 0.${RANDOM}s", "", "[ -f {1} ] && kill {2} && : > done"}, stopped(bare, 4, 1)},
		"server-ended": {[]string{server, "mktemp", "kill {1}; while [ -e /proc/{1} ]; do :; done; sleep 0.2", "", "[ -f {2} ] && : > done"}, stopped(bare, 4, 3)},
		// The server keeps the name from being restored, so the model is told the new one, and pays from there.
		"name-beside-a-server": {
			[]string{server, "mktemp", "echo kept > {2}", "", "[ $(<{2}) = kept ] && kill {1} && : > done"},
			sharing{from: bare, strayed: true, hook: abi.HookStop, turn: 4, paid: 4},
		},
	}
	r := newSharingRig(t)
	r.Harnesses = append(r.Harnesses, writeHarness(t, "actor", `OnStop(func(s *harness.Stop) { if s.Refused == 0 { s.Continue("Check it.") } })`))
	for name, c := range cases {
		r.task(name, "stop\n"+lines(c.script...), wantsDone)
	}
	r.task("image", lines("stop", "mkdir /opt; echo $RANDOM > /opt/drawn; rm /etc/group; cat /opt/drawn", "", "[ $(</opt/drawn) = {1} ] && [ ! -e /etc/group ] && : > done"),
		passesIf("[ -f done ] && [ -f /opt/drawn ] && [ ! -e /etc/group ]"), "task.toml", inImage(pushed(t, imagetest.Tiny(t))))
	r.task("service", lines("stop", strings.NewReplacer("&\n", "& ", "\n", "; ").Replace(startsServer), "", ": > done"), passesIf(asks+" && [ -f done ]"), "task.toml", needsServices)
	r.run()
	for name, c := range cases {
		r.expectSharing(bare, name, 0, sharing{paid: int(c.want.turn)})
		r.expectSharing("actor", name, 1, c.want)
	}
	r.expectSharing("actor", "image", 1, stopped(bare, 2, 1))
	r.expectSharing("actor", "service", 1, stopped(bare, 2, 0))
}

func TestACandidateBranchesFromAnyEarlierOne(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin")
	r.Jobs = 1
	r.task("exec", lines("exec twin:stop", "mktemp", "echo model >> {harness}", "", `[ "$(echo $(<{harness}))" = "harness model" ] && : > done`), wantsDone)
	r.task("guard", lines("guard", "mktemp", ": > done", "rm -rf done", "ls"), wantsDone)
	r.task("ask", lines("ask", "echo same", "echo same", ": > done"), wantsDone)
	r.task("panic", lines("actor:panic", "mktemp", "mktemp", "[ -f {1} -a -f {2} ] && : > done"), wantsDone)
	r.task("attempt", lines("attempt twin:stop", "mktemp", "", "[ -f {1} ] && : > done"), wantsDone)
	r.task("attempts", lines("attempt twin:attempt-again", "echo $RANDOM >> drawn; : > done"), wantsDone)
	r.task("adopted", lines("attempt", "echo $RANDOM >> drawn; : > done"), wantsDone)
	r.run()

	r.expectSharing("actor", "exec", 0, sharing{from: bare, hook: abi.HookBeforeModel, turn: 2, commands: 1, paid: 2})
	r.expectSharing("twin", "exec", 1, stopped("actor", 3, 3))
	r.expectSharing(bare, "guard", 0, sharing{paid: 5})
	r.expectSharing("actor", "guard", 1, sharing{from: bare, hook: abi.HookBeforeTool, turn: 3, commands: 2, paid: 2})
	r.expectSharing("twin", "guard", 1, sharing{from: "actor", whole: true, hook: abi.HookStop, turn: 5, commands: 3})
	// A side call parts the episodes, but the agent goes on asking the same.
	r.expectSharing("actor", "ask", 1, sharing{from: bare, hook: abi.HookBeforeModel, turn: 2, commands: 1, paid: 1})
	if got := r.expect("actor", "panic", trial.HarnessFault, 0, "second turn"); got.Paid.ModelCalls != 0 || got.Usage.ModelCalls != 2 {
		t.Errorf("a fault should cost nothing: %+v", got)
	}
	r.expectSharing("twin", "panic", 1, sharing{from: bare, whole: true, hook: abi.HookStop, turn: 4, commands: 3})

	if got := r.expectSharing("twin", "attempt", 1, stopped("actor", 2, 1)); got.From.Attempt != 1 || got.Usage.ModelCalls != 4 {
		t.Errorf("got %+v", got)
	}
	r.expectSharing("twin", "attempts", 1, sharing{from: "actor", hook: abi.HookStart, commands: 1, paid: 2})
	if first, both := r.file("actor", "attempts", "changes/drawn"), r.file("twin", "attempts", "changes/drawn"); !strings.HasPrefix(both, first) || both == first {
		t.Errorf("the second attempt should add to the shared first: %q, %q", first, both)
	}
	r.expectSharing("twin", "adopted", 1, sharing{from: "actor", whole: true, hook: abi.HookStart, commands: 1})
}

func TestStepsAreSharedUntilOneParts(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	const steps = "[[steps]]\nname = 'one'\n[[steps]]\nname = 'two'\n"
	for name, plans := range map[string][2]string{"never": {"", ""}, "first": {"stop", ""}, "second": {"", "stop"}} {
		r.task(name, "", passesIf("[ -s drawn ]"), "task.toml", steps,
			"steps/one/instruction.md", lines("do "+plans[0], "echo $RANDOM$RANDOM > drawn", "", "echo more >> drawn"),
			"steps/two/instruction.md", lines("do "+plans[1], "cat drawn", "", "[ $(<drawn) = {1} ] || rm drawn"))
	}
	r.run()
	r.expectSharing("actor", "never", 1, sharing{from: bare, whole: true, hook: abi.HookStop, turn: 2, commands: 2})
	r.expectSharing("actor", "first", 1, sharing{from: bare, hook: abi.HookStop, turn: 2, commands: 1, paid: 4})
	if got := r.expectSharing("actor", "second", 1, stopped(bare, 2, 2)); got.From.Step != 2 || r.file("actor", "second", "changes/drawn") != r.file(bare, "second", "changes/drawn") {
		t.Errorf("got %+v", got.From)
	}
}

func TestBudgetsAreChargedAsIfAlone(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.Budget.MaxModelCalls = 3
	r.task("calls", lines("stop", "true", "", "true", ": > done"), wantsDone)
	r.task("time", lines("stop", "sleep 1", ""), wantsDone)
	r.run()
	if got := r.expect("actor", "calls", trial.Graded, 0, "model calls"); got.Usage.ModelCalls != 3 || got.Paid.ModelCalls != 1 {
		t.Errorf("got %+v", got)
	}
	// The sleep is a lower bound on the clock, so a slow machine cannot fail this.
	if got := r.expect("actor", "time", trial.Graded, 0, ""); got.EpisodeMS < 900 || got.From.Commands != 1 {
		t.Errorf("the skipped command's time is missing: %+v", got)
	}
}

func TestAnErrorIsNotInherited(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("episode", lines("never", "mktemp", "[ -f {1} ] && : > done"), wantsDone)
	obeys := r.serve
	var calls atomic.Int32
	var mended atomic.Bool
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if calls.Add(1) == 1 || mended.Load() {
			return obeys(w, req)
		}
		http.Error(w, `{"error":{"message":"something odd"}}`, http.StatusInternalServerError)
		return true
	}
	if s := r.run(); s.Errors() != 1 || s.Left != 1 {
		t.Errorf("the trial that waited should not be started on a model that is down: %+v", s)
	}
	r.expect(bare, "episode", trial.Error, -1, "something odd")

	mended.Store(true)
	r.Resume = true
	r.run()
	r.expectSharing("actor", "episode", 1, sharing{from: bare, hook: abi.HookBeforeModel, turn: 2, commands: 1, paid: 2})
	r.expectSharing(bare, "episode", 1, sharing{paid: 3}) // a new try follows nobody, and keeps the one reply that it paid for
}

func TestAResumedRunSharesWithWhatWasDone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{"whole": "", "tape": "episode/tape/tape.gz", "checkpoint": "episode/tape/checkpoints", "trace": "episode/trace.jsonl"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSharingRig(t, "actor")
			r.Jobs = 1
			r.task("task", lines("stop", "echo same | tee file", "", "[ -s file ] && : > done"), wantsDone)
			ctx, stop := context.WithCancel(context.Background())
			_, _ = r.create().Execute(ctx, func(*trial.Result) { stop() })
			r.close()
			if damage != "" {
				must(0, os.RemoveAll(must(filepath.Glob(filepath.Join(r.Out, runfolder.BranchesDir, "*", "*", damage)))[0]))
			}
			r.Resume, r.ShareReplies, r.SharesByDefault = true, false, true // the run keeps its own setting
			r.run()
			r.expectSharing("actor", "task", 1, map[string]sharing{
				"whole": stopped(bare, 2, 1), "checkpoint": stopped(bare, 2, 0), "trace": {paid: 4},
				"tape": {from: bare, strayed: true, hook: abi.HookStop, turn: 2, paid: 4},
			}[name])
		})
	}
}

// The first episode shows heads, on which the candidate acts. Beside a server the toss is made again, until it shows heads again.
func TestABranchThatStraysIsDrawnUntilTheCandidateActs(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.task("task", "heads", passesIf("[ $(<toss) = heads ]"))
	var tosses atomic.Int32
	r.answer(func(messages []wire.Message) string {
		switch len(messages) {
		case 1:
			return "sleep 600 > /dev/null 2>&1 & mktemp"
		case 3:
			return "echo " + []string{"heads", "tails", "tails", "heads"}[tosses.Add(1)-1] + " | tee toss"
		}
		return ""
	})
	r.run()
	got := r.expectSharing("actor", "task", 1, sharing{from: bare, strayed: true, hook: abi.HookAfterTool, turn: 2, paid: 6})
	if got.From.Redraws != 2 || got.Usage.ModelCalls != 3 {
		t.Errorf("got %+v, with %+v", got.From, got.Usage)
	}
}

// Half of the first starts get the other side of the coin. With the further starts, chance fails this about once in ten million runs.
func TestACommandWithFewResultsRunsUntilItGivesTheRecordedOne(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.Reps = 16
	r.task("task", lines("stop", "sleep 600 > /dev/null 2>&1 & echo $((RANDOM % 2)) | tee coin", "", "[ $(<coin) = {1} ] && : > done"), wantsDone)
	r.run()
	strays := 0
	for rep := 1; rep <= r.Reps; rep++ {
		got := must(must(runfolder.Open(r.Out)).Result("actor", "task", rep))
		if got.From.Strayed {
			strays++
		} else if *got.Reward != 1 || got.Paid.ModelCalls != 2 {
			t.Errorf("got %+v", got)
		}
	}
	if strays > 3 {
		t.Errorf("%d of %d branches strayed", strays, r.Reps)
	}
}

func TestTheTerminalAgentBranches(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.Agents = []agent.Agent{agent.Terminal}
	r.task("task", lines("stop", "kept=yes", "", "[ $kept = yes ] && : > done"), wantsDone)
	r.run()
	r.expectSharing("actor", "task", 1, stopped(bare, 2, 0))
}

func TestATapeHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const value = `pa$$word-"0123456789`
	for _, forwarded := range []bool{true, false} {
		r := newSharingRig(t, "actor")
		r.Pool = &Pool{Dir: r.Out + "-pool", Book: budget.NewAccount(0, 0).Book()}
		r.Sandboxes.Agent.Env = sandbox.Env{Values: map[string]string{"THE_PASSWORD": value}}
		if forwarded {
			r.Sandboxes.Agent.Env.Private, r.Sandboxes.Agent.Env.Secrets = []string{"THE_PASSWORD"}, []string{value}
		}
		r.task("task", lines("stop", "copy=$THE_PASSWORD", "", `[ "$copy" = "$THE_PASSWORD" ] && : > done`), wantsDone)
		r.run()
		r.expectSharing("actor", "task", 1, stopped(bare, 2, 1))
		if readable := strings.Contains(unpackedTapes(r.Pool.Dir), `"State"`); readable == forwarded {
			t.Errorf("with a secret: %v; the shell's state can be read: %v", forwarded, readable)
		}
	}
}

func unpackedTapes(dir string) (all string) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, runfolder.BranchesDir, "*", "*", "episode/tape/tape.gz"))) {
		all += string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))))))))
	}
	return all
}

// Each task's first call is answered only once those of all tasks have come, so the run ends only if waiting trials take up no job.
func TestTrialsThatWaitTakeUpNoJob(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin")
	r.Jobs, r.Reps, r.Retry.Silent = 3, 3, time.Minute
	r.task("task", "never", wantsDone)
	var asked sync.WaitGroup
	asked.Add(r.Jobs)
	r.answer(func([]wire.Message) string {
		asked.Done()
		asked.Wait()
		return ""
	})
	if s := r.run(); s.Paid.ModelCalls != 3 || s.Usage.SharedCalls != 6 {
		t.Errorf("got %+v and %+v", s.Paid, s.Usage)
	}
}
