//go:build tools

package run

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (r *rig) use(a agent.Agent) {
	r.Agents[0] = a
	if a.Adapter() != nil {
		r.provider, r.model = map[string]string{"claude": "anthropic", "codex": "openai", "gemini": "gemini"}[a.Name], a.Adapter().Facts().ScriptedModelName
	}
}

// A step is the tool calls of one turn. One without any is a try to stop.
type step []abi.ToolCall

func commands(each ...string) (s step) {
	for _, c := range each {
		s = append(s, abi.ToolCall{Name: "bash", Arguments: `{"command":` + wire.Quote(c) + `}`})
	}
	return s
}

// shown matches what a command prints for the model to remember, as in <<seed=42>>.
var shown = regexp.MustCompile(`<<(\w+)=([\w./ -]+)>>`)

// taskFile matches the path of a background task's output, in a result of Claude Code's.
var taskFile = regexp.MustCompile(`/run/\S+/tasks/(\w+)\.output`)

// playSteps has the model play a task's steps through any agent's tools. It puts what it was shown for seed in the place of {seed}.
func (r *rig) playSteps(tasks map[string][]step) {
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		body := string(must(io.ReadAll(req.Body)))
		var seen []string
		var steps []step
		turn, task := 0, 0
		for _, m := range must(wire.ParseAt(wire.At(req.URL.Path), req.URL.Path, body)).Messages {
			if m.Role == abi.RoleAssistant {
				turn++
			}
			if name := regexp.MustCompile(`Play ([\w-]+)\.`).FindStringSubmatch(m.Raw); name != nil && turn == 0 {
				steps, task = tasks[name[1]], slices.Index(slices.Sorted(maps.Keys(tasks)), name[1])
			}
			for _, result := range m.ToolResults {
				if path := taskFile.FindStringSubmatch(result.Output); path != nil {
					seen = append(seen, "{file}", path[0], "{id}", path[1])
				}
				for _, found := range shown.FindAllStringSubmatch(result.Output, -1) {
					seen = append(seen, "{"+found[1]+"}", found[2])
				}
			}
		}
		reply := map[string]any{"text": "Done."}
		if turn < len(steps) && len(steps[turn]) > 0 {
			var calls []map[string]any
			for _, c := range steps[turn] {
				calls = append(calls, map[string]any{"name": c.Name, "arguments": json.RawMessage(strings.NewReplacer(seen...).Replace(c.Arguments))})
			}
			reply = map[string]any{"calls": calls}
		}
		// A script puts the rule's number into a call's id, so that a sub-agent's calls do not get the ids of its parent's.
		rules := slices.Repeat([]any{map[string]any{"task": "no task says this", "replies": []any{reply}}}, task)
		rules = append(rules, map[string]any{"replies": slices.Repeat([]any{reply}, turn+1)})
		req.Body = must(req.GetBody())
		must(script.Parse(must(json.Marshal(map[string]any{"rules": rules})))).ServeHTTP(w, req)
		return true
	}
}

// rerunActor refuses the first stop. If an output ends with "repeat it", it repeats any seed in it.
const rerunActor = `OnStop(func(s *harness.Stop) { if s.Refused == 0 { s.Continue("Check it.") } })
harness.AfterTool(func(r *harness.ToolResult) {
	for i := range r.Output {
		if r.Output[i:] == "repeat it" || r.Output[i:] == "repeat it\n" {
			r.Append("<<repeated=" + r.Output[min(len("<<seed="), i):i])
		}
	}
})`

// newRerunRig has the bare agent, [rerunActor], and one that has every hook and never acts.
func newRerunRig(t *testing.T, a agent.Agent, tasks map[string][]step) *rig {
	r := newSharingRig(t, "idle")
	r.Harnesses = append(r.Harnesses, writeHarness(t, "actor", rerunActor))
	r.use(a)
	r.playSteps(tasks)
	for name := range tasks {
		r.task(name, "Play "+name+".", wantsDone)
	}
	return r
}

func eachAdapter(t *testing.T, test func(*testing.T, agent.Agent)) {
	t.Parallel()
	agenttest.Each(t, func(t *testing.T, a agent.Agent) {
		if a.Adapter() != nil {
			test(t, a)
		}
	})
}

const (
	printsDuration = `echo "<<took= 0.${RANDOM}s >>"`
	printsSeed     = `seed=$RANDOM$RANDOM; echo "<<seed=$seed>>"`
	// startsSleeper leaves a process running, with the seed among its arguments.
	startsSleeper = `setsid -f sh -c 'echo > ~/started; sleep 600; :' sleeper-$seed > /dev/null 2>&1 < /dev/null; until [ -s ~/started ]; do sleep 0.02; done`
)

// Each task's last step comes after the branch, and passes only in the world that the model was told of.
func TestAgentsWithTheirOwnStateBranch(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a agent.Agent) {
		tasks := map[string][]step{
			"noise": {
				commands(printsDuration),
				commands("mkdir -p sub/__pycache__; echo $RANDOM > sub/__pycache__/a.pyc; git init -q; echo a > a; git add a; " + printsSeed),
				commands("sleep 0.$((RANDOM % 4)); echo one", "sleep 0.$((RANDOM % 4)); echo two"),
				commands("cd sub"),
				commands(`echo "<<here=$PWD>>"; ` + startsSleeper),
				commands(printsDuration),
				nil,
				commands(`[ $PWD = {here} ] && grep -qx sleep /proc/*/comm && echo {seed} {took} > /app/done`),
			},
			"temporary-name": {commands(`name=$(mktemp); echo "<<name=${name#*.}>>"`), nil, commands("[ -f /tmp/tmp.{name} ] && : > done")},
			"seed-in-server": {commands(printsSeed + "; " + startsSleeper), nil, commands("grep -qa '[s]leeper-{seed}' /proc/*/cmdline && : > done")},
			"act-on-seed":    {commands(printsSeed + "; echo repeat it"), commands("[ {seed} = {repeated} ] && : > done")},
		}
		if a.Name == "claude" { // the others start each command in the workspace
			tasks["random-folder"] = []step{
				commands(`mkdir $(seq 1000); cd $((RANDOM % 1000 + 1)); echo "<<here=$PWD>>"`), nil, commands("[ $PWD = {here} ] && : > ../done"),
			}
		}
		r := newRerunRig(t, a, tasks)
		r.run()
		r.expectSharing("idle", "noise", 0, sharing{from: bare, whole: true, hook: abi.HookStop, turn: 7, commands: 7})
		r.expectSharing("actor", "noise", 1, stopped(bare, 7, 0))
		seed, took, _ := strings.Cut(strings.TrimSpace(r.file("actor", "noise", "changes/done")), " ")
		if first := r.file(bare, "noise", "trace.jsonl"); !strings.Contains(first, "seed="+seed) || !strings.Contains(first, "took= "+took) {
			t.Errorf("after the branch the model was told of %q and %q, which the first episode does not have", seed, took)
		}
		date := regexp.MustCompile(`20\d\d-\d\d-\d\d[.<]|day, \w+ \d+, 20\d\d`)
		if first := r.requests[0]; len(date.FindAllString(first, -1)) != len(date.FindAllString(a.Volatile().Remove(first), -1))+1 {
			t.Errorf("today's date should be left out of the key, and the request has %q", date.FindAllString(first, -1))
		}
		strayed := sharing{from: bare, strayed: true, hook: abi.HookStop, turn: 2, paid: 3}
		r.expectSharing("actor", "temporary-name", 1, strayed)
		r.expectSharing("actor", "seed-in-server", 1, strayed)
		r.expectSharing("actor", "act-on-seed", 1, sharing{from: bare, hook: abi.HookAfterTool, turn: 1, paid: 3})
		if a.Name == "claude" {
			r.expect("actor", "random-folder", trial.Graded, 1, "")
		}
	})
}

func TestAgentsShareTheirSubAgents(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a agent.Agent) {
		tasks := map[string][]step{"errand": {commands(": > done; " + printsDuration)}}
		for _, call := range a.Adapter().Fixtures().Delegate("Play errand.") {
			tasks["task"] = append(tasks["task"], step{call})
		}
		if a.Name == "gemini" {
			tasks["errand"] = append(tasks["errand"], step{adapter.Call("complete_task", adapter.Object{"result": adapter.Object{"response": "Done."}})})
		}
		r := newRerunRig(t, a, tasks)
		must(0, os.RemoveAll(filepath.Join(r.Tasks, "errand")))
		r.run()
		if got := r.expect("idle", "task", trial.Graded, 1, ""); !got.From.Whole || got.Paid.ModelCalls != 0 || got.Usage.SubAgentCalls != 2 {
			t.Errorf("the idle harness has %+v from %+v", got.Usage, got.From)
		}
		if got := r.expect("actor", "task", trial.Graded, 1, ""); got.From.Strayed {
			t.Errorf("the branch strayed, and paid for %d calls of %d", got.Paid.ModelCalls, got.Usage.ModelCalls)
		}
	})
}

// Claude Code checks a task's id before any hook runs, so only a reply that has its own id can stop the task.
func TestClaudeCodeBranchesAfterABackgroundTask(t *testing.T) {
	t.Parallel()
	a, _, err := agent.Find("claude", agent.Options{Path: agenttest.Dir(t) + "/node_modules/.bin/claude"})
	must(0, err)
	r := newRerunRig(t, a, map[string][]step{"task": {
		{adapter.Call("Bash", adapter.Object{"command": "echo repeat it; sleep 60", "run_in_background": true})},
		commands("for i in $(seq 100); do grep repeat {file} && break; sleep 0.1; done"),
		{adapter.Call("TaskStop", adapter.Object{"task_id": "{id}"})},
		commands("for i in $(seq 100); do grep -x sleep /proc/*/comm || { : > done; break; }; read -t 0.1 <> <(:); done"),
	}})
	r.run()
	r.expectSharing("actor", "task", 1, sharing{from: bare, hook: abi.HookAfterTool, turn: 2, paid: 4})
}

// looper is an agent with no tool hooks. It sends each command's output to the model as the user's message.
const looper = `
import json, os, subprocess, urllib.request
messages = [{"role": "user", "content": "Work."}]
while True:
    body = json.dumps({"model": "m", "messages": messages}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    reply = json.load(urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)))
    command = reply["choices"][0]["message"]["content"]
    if command == "Done.":
        break
    output = subprocess.check_output(["bash", "-c", command], text=True)
    messages += [{"role": "assistant", "content": command}, {"role": "user", "content": "It printed: " + output}]
`

func TestACommandLineAgentBranchesAfterADuration(t *testing.T) {
	t.Parallel()
	r := newRig(t, bare, writeHarness(t, "actor", `BeforeModel(func(m *harness.ModelRequest) { if m.Turn == 3 { m.Append("Hurry.") } })`))
	r.ShareReplies, r.Agents[0] = true, agent.Script("python3 -c '"+looper+"'")
	for name, first := range map[string]string{"duration": printsDuration, "seed": printsSeed} {
		r.task(name, name, wantsDone, "environment/first.sh", first)
	}
	r.rules = []map[string]any{{"replies": []map[string]string{{"text": ". ./first.sh"}, {"text": ": > done"}}}}
	r.run()
	r.expectSharing("actor", "duration", 1, sharing{from: bare, hook: abi.HookBeforeModel, turn: 3, paid: 1})
	r.expectSharing("actor", "seed", 1, sharing{from: bare, strayed: true, hook: abi.HookBeforeModel, turn: 3, paid: 2})
}
