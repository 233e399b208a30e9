package run

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

func (r *rig) oracleFile(harness, task, name string) string {
	data, _ := os.ReadFile(filepath.Join(r.Out, "oracle", harness, task, "1", name))
	return string(data)
}

func named(texts ...string) sandbox.Env { return must(sandbox.ParseEnv(texts, os.LookupEnv)) }

// printEnv prints what the shell was started with, without what it adds itself.
const printEnv = `tr '\0' '\n' < /proc/$$/environ | grep -vE '^(_|PWD|OLDPWD|SHLVL)=' | sort`

func TestTheDefaultEnvironments(t *testing.T) {
	t.Setenv("ONLY_ON_THE_HOST", "1")
	r := newRig(t, runfolder.Bare)
	r.Agents[0] = agent.Command(printEnv)
	r.task("task", "a", printEnv+"; "+wantsDone)
	r.run()
	common := []string{
		"HOME=/home/agent", "LANG=C.UTF-8", "LOGNAME=agent", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"TERM=dumb", "TMPDIR=/tmp", "USER=agent",
	}
	agents := slices.Sorted(slices.Values(append([]string{
		"CAVESSON_INSTRUCTION_FILE=/run/cavesson/instruction.md", "CAVESSON_MODEL=m", "OPENAI_API_KEY=[secret]", "OPENAI_BASE_URL=http://127.0.0.1:7411/v1",
	}, common...)))
	got := [][]string{strings.Fields(r.finalText(runfolder.Bare, "task")), strings.Fields(r.oracleFile(runfolder.Bare, "task", "output.txt"))}
	if diff := cmp.Diff([][]string{agents, common}, got); diff != "" {
		t.Errorf("the agent's and the oracle's (-want +got):\n%s", diff)
	}
}

func TestEachSideGetsOnlyItsOwnVariables(t *testing.T) {
	const forAgent, forOracle = "value-for-the-agent", "value-for-the-oracle"
	t.Setenv("FOR_AGENT", forAgent)
	t.Setenv("FOR_ORACLE", forOracle)
	r := newRig(t, puppet)
	r.Sandboxes.Agent.Env, r.Sandboxes.Oracle.Env = named("FOR_AGENT", "MODE=operator"), named("FOR_ORACLE")
	const look = `echo "${#FOR_AGENT} ${#FOR_ORACLE} $MODE $FOR_AGENT$FOR_ORACLE"`
	r.task("task", "look", look+"; grep -c '^value-for-the-agen' copy; "+wantsDone, "task.toml", "[environment.env]\nMODE = 'task'")
	// The value comes in two writes, and goes into a file too.
	r.plays("look", look+`; echo "$FOR_AGENT" > copy; printf %s "${FOR_AGENT:0:9}"; sleep 0.05; echo "${FOR_AGENT:9}"`)
	r.run()
	if trace := r.file("puppet", "task", "trace.jsonl"); !strings.Contains(trace, `19 0 operator [secret]\n[secret]\n`) {
		t.Errorf("the harness was told %s", trace)
	}
	if got := r.oracleFile("puppet", "task", "output.txt"); got != "0 20 task [secret]\n0\n" {
		t.Errorf("the oracle saw %q", got)
	}
	r.expect("puppet", "task", trial.Graded, 0, "a secret was masked")
	if files := append(holding(r.Out, forAgent), holding(r.Out, forOracle)...); files != nil {
		t.Errorf("a forwarded value is in %q", files)
	}
}

func TestTheOraclesSecretsAreNotMaskedInTheAgentsWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Sandboxes.Oracle.Env = named("DB_PASSWORD=postgres")
	r.task("task", "guess", `grep -qF "$DB_PASSWORD" answer && touch done; `+wantsDone)
	r.plays("guess", "echo postgres > answer")
	r.run()
	r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
}

func TestTheModelsKeyCannotBeForwarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.task("task", "a", wantsDone)
	r.Sandboxes.Agent.Env = named("OTHER=" + key)
	if _, err := r.plan(); !strings.Contains(fmt.Sprint(err), "OTHER holds the model's key") {
		t.Errorf("got %v", err)
	}
}

func TestLogsLoseTokenShapesButTaskDataDoesNot(t *testing.T) {
	home := t.TempDir()
	shaped := "ghp_" + strings.Repeat("x", 30) + " " + home + "/notes"
	r := newRig(t, runfolder.Bare)
	t.Setenv("HOME", home)
	r.Agents[0] = agent.Command("cat data; cat data >&2; cp data copy; exit 1")
	r.task("task", shaped, "cat data; cmp data copy && cmp data /logs/agent/final.txt && touch done; "+wantsDone, "environment/data", shaped)
	r.run()
	r.expect(runfolder.Bare, "task", trial.Graded, 1, "status 1: [secret] ~/notes")
	want := []string{"trials/none/task/1/changes/copy", "trials/none/task/1/changes.json", "trials/none/task/1/trace.jsonl", "trials/none/task/1/trajectory.json"}
	if diff := cmp.Diff(want, holding(r.Out, shaped)); diff != "" {
		t.Errorf("the files that hold the task's data (-want +got):\n%s", diff)
	}
}

func TestEachSideReachesOnlyItsOwnHosts(t *testing.T) {
	t.Parallel()
	var hits atomic.Int32
	serve := func(text string) string {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { hits.Add(1); fmt.Fprintln(w, text) }))
		t.Cleanup(s.Close)
		return s.Listener.Addr().String()
	}
	one, two := serve("hello-one"), serve("hello-two")
	fetch := fmt.Sprintf(`for to in %s %s; do p=${http_proxy#http://}; exec 3<>/dev/tcp/${p%%:*}/${p#*:}
		printf 'GET http://%%s/ HTTP/1.0\r\n\r\n' $to >&3; tail -n 1 <&3; done`, one, two)
	r := newRig(t, puppet)
	r.Sandboxes.Agent.Hosts, r.Sandboxes.Oracle.Hosts = must(egress.Parse([]string{one})), must(egress.Parse([]string{two}))
	r.task("task", "exec "+fetch, fetch+"; echo 1 > /logs/verifier/reward.txt") // a zero would bring a control
	r.run()
	const refused = "cavesson: the host is not allowed\n"
	agents, oracles := r.finalText("puppet", "task"), r.oracleFile("puppet", "task", "output.txt")
	if agents != "hello-one\n"+refused+"<nil>" || oracles != refused+"hello-two\n" || hits.Load() != 2 {
		t.Errorf("the agent got %q and the oracle %q, in %d requests", agents, oracles, hits.Load())
	}
	for record, want := range map[string][]bool{r.file("puppet", "task", egress.File): {true, false}, r.oracleFile("puppet", "task", egress.File): {false, true}} {
		var got []bool
		for line := range strings.Lines(record) {
			var c egress.Connection
			got = append(got, must(&c, json.Unmarshal([]byte(line), &c)).Allowed)
		}
		if !slices.Equal(got, want) {
			t.Errorf("recorded %s", record)
		}
	}
}

func TestAGreedyTrialIsGradedAndItsNeighbourFinishes(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Sandboxes.Agent.Limits = limit.Limits{OutputBytes: 1 << 20}
	r.Sandboxes.Oracle = r.Sandboxes.Agent
	r.Agents[0] = agent.Command(`touch done; sh "$CAVESSON_INSTRUCTION_FILE"`)
	r.task("quiet", "sleep 0.2", wantsDone)
	r.task("loud", "head -c 3000000 /dev/zero; sleep 600", wantsDone)
	r.task("large", "head -c 20000000 /dev/zero > file; sleep 600", wantsDone, "task.toml", "[environment]\nstorage_mb = 8")
	r.task("loud-tests", "true", "test -f done && head -c 3000000 /dev/zero; "+wantsDone)
	r.run()
	quiet := r.expect(runfolder.Bare, "quiet", trial.Graded, 1, "")
	if held := quiet.Limits.Agent; held.Memory.Mode == "" || held.Output.Limit != 1<<20 || quiet.Limits.Oracle == nil || quiet.Reason != "" {
		t.Errorf("got %+v", quiet)
	}
	if loud := r.expect(runfolder.Bare, "loud", trial.Graded, 1, "output"); loud.EndedBy != episode.ByLimit {
		t.Errorf("ended by %s", loud.EndedBy)
	}
	r.expect(runfolder.Bare, "large", trial.Graded, 1, "disk")
	r.expect(runfolder.Bare, "loud-tests", trial.Graded, 0, "the tests were ended")
}
