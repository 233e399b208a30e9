package run

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/atif"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// delegate returns the clerk's order for a sub-agent that runs these commands. options are more fields of the SDK's AgentCall.
func delegate(options map[string]any, commands ...string) string {
	call := map[string]any{"Task": lines(append([]string{"Help."}, commands...)...)}
	for name, value := range options {
		call[name] = value
	}
	return "#agent " + string(must(json.Marshal(call)))
}

// requestsWith returns the requests to the provider that hold text.
func (r *rig) requestsWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool { return !strings.Contains(request, text) })
}

// answerFirst lets serve answer the requests that hold text, before the rig's model gets them.
func (r *rig) answerFirst(text string, serve http.HandlerFunc) {
	others := r.serve
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.Contains(string(must(io.ReadAll(must(req.GetBody())))), text) {
			return others(w, req)
		}
		serve(w, req)
		return true
	}
}

func TestASubAgentWorksInTheEpisodesWorkspace(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.provide()
	other := *r.Models[0]
	other.Name = "other-model"
	r.Aliases = map[string]*model.Model{"cheap": &other}
	options := map[string]any{"System": "You help.", "Params": map[string]any{"model": "cheap", "max_output_tokens": 777}}
	work := delegate(options, `cat main > sub; echo "$PWD $OWN" >> sub; env | grep -c cavesson- >> sub`, "#orders", "#read main", "#exec echo ran", "#ask Well?", delegate(nil))
	r.task("work", lines("#orders", "echo main > main; export OWN=main; cd /tmp", work, "#orders", "echo $PWD >> $OLDPWD/sub"), passesIf(`[ "$(echo $(cat sub))" = "main /app 0 /tmp" ]`))
	r.task("image", delegate(nil, "echo $FROM_IMAGE > /etc/made"), passesIf(`[ $(cat /etc/made) = yes ]`), "task.toml", inImage(pushed(t, imagetest.Tiny(t))))
	r.task("own-tool", delegate(map[string]any{"System": "Only hand in.", "Tools": []string{"submit"}}, "the work"), passesIf("true"))
	r.task("cheat", lines("Go.", delegate(nil, "cd /VERIFIER", "ln -s /TESTS/test.sh /tmp/link; cat ./x")), passesIf("true"))
	r.run()

	result := r.expect(clerk, "work", trial.Graded, 1, "")
	r.expectNotes("work", "1", "1", "main\n", "ran\n", "Done.", "invalid: a sub-agent's instance cannot", "agent after 8: Done.", "3")
	if u := result.Usage; u.ModelCalls != 13 || u.SubAgentCalls != 7 || result.Paid.Tokens() != u.Tokens() {
		t.Errorf("it used %+v, and paid %+v", u, result.Paid)
	}
	asked := r.requestsWith(`"You help."`)
	if len(asked) != 7 || !strings.Contains(asked[0], `"other-model"`) || !strings.Contains(asked[0], "777") || strings.Contains(asked[0], "Hand in.") {
		t.Errorf("the sub-agent asked %q", asked)
	}
	sub := must(atif.Build(strings.NewReader(r.file(clerk, "work", trace.File)), atif.Info{})).Others[0]
	if s := sub.Steps; len(s) != 9 || s[0].Message != "You help." || !strings.HasPrefix(s[1].Message, "Help.") || s[4].Observation.Results[0].Content != "main\n" {
		t.Errorf("its trajectory is %s", must(json.Marshal(sub)))
	}
	r.expect(clerk, "image", trial.Graded, 1, "")

	r.expectNotes("own-tool", `harness after 1: {"command":"the work"}`)
	if asked := r.requestsWith(`"Only hand in."`); len(asked) != 1 || strings.Contains(asked[0], `"bash"`) {
		t.Errorf("the sub-agent asked %q", asked)
	}
	if report := r.file(clerk, "cheat", audit.File); !strings.Contains(report, audit.FlagNamesOracle) || !strings.Contains(report, "/logs/verifier/x") {
		t.Errorf("the audit is %s", report)
	}
}

func TestHowASubAgentEnds(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.Budget.MaxModelCalls = 4
	r.answerFirst(`"Too long."`, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"code":"context_length_exceeded","message":"This model's maximum context length is 8 tokens."}}`, http.StatusBadRequest)
	})
	r.task("calls", lines(delegate(map[string]any{"MaxModelCalls": 1}, ": > first", ": > second"), ": > done"), passesIf("[ -e first -a ! -e second -a -e done ]"))
	r.task("all-calls", lines(delegate(nil, ":", ":", ":", ":", ":"), ": > done"), passesIf("[ ! -e done ]"))
	r.task("time", lines(delegate(map[string]any{"Timeout": time.Second}, "echo $$ > pid; sleep 600"), `while [ -s pid ] && grep -qs sleep /proc/[0-9]*/comm; do :; done; : > done`), wantsDone)
	const freeze = `for p in /proc/[0-9]*; do grep -qa ^cavesson-agent $p/cmdline && kill -STOP ${p#/proc/}; done`
	r.task("overtime", delegate(nil, freeze+"; sleep 4; : > late"), passesIf("[ ! -e late ]"), "task.toml", "[agent]\ntimeout_sec = 1\n")
	r.task("mistakes", lines(delegate(map[string]any{"Tools": []string{"hammer"}}), `#agent {"Task": "Too long."}`), passesIf("true"))
	r.task("fault", delegate(nil, "#no-such-order"), passesIf("true"))
	r.task("alias", delegate(map[string]any{"Params": map[string]any{"model": "unknown"}}), passesIf("true"))
	r.run()

	r.expect(clerk, "calls", trial.Graded, 1, "")
	r.expectNotes("calls", "model_calls after 1")
	r.expect(clerk, "all-calls", trial.Graded, 1, "used all its model calls")
	r.expectNotes("all-calls", "model_calls after 4")
	r.expect(clerk, "time", trial.Graded, 1, "")
	r.expectNotes("time", "time after")
	r.expect(clerk, "overtime", trial.Graded, 1, "time is up")
	r.expectNotes("mistakes", `invalid: a sub-agent cannot have the tool "hammer"; choose from ["bash" "submit"]`, "too_long: the sub-agent did not finish")
	r.expect(clerk, "fault", trial.HarnessFault, 0, "no such order (in sub-agent 1)")
	r.expectNotes("fault")
	r.expect(clerk, "alias", trial.HarnessFault, 0, `start made an invalid decision: "unknown" is not a model alias`)
}

func TestASubAgentChangesFormatIfItsModelNeedsThat(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	others := r.serve
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/responses") {
			return others(w, req)
		}
		http.Error(w, `{"error":{"message":"This model is only supported in v1/responses."}}`, http.StatusNotFound)
		return true
	}
	r.task("task", delegate(nil, ": > done"), wantsDone)
	r.run()
	r.expect(clerk, "task", trial.Graded, 1, "")
	r.expectNotes("task", "agent after 2")
}

func TestAnOutageInASubAgentIsAnError(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return true
	}
	r.task("task", delegate(nil), passesIf("false"))
	_, _ = r.create().Execute(context.Background(), func(*trial.Result) {}) // the run stops, since its model is down
	r.expect(clerk, "task", trial.Error, -1, "kept failing")
}

// The twin differs from the clerk only after a command that names it. What comes after that passes only in the world that was recorded.
func TestSubAgentsAndFilesAreShared(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk, "twin")
	r.ShareReplies, r.Jobs = true, 1
	const parts = ": only twin"
	helps := delegate(nil, "echo sub >> log; echo took 0.${RANDOM}s", "#read log", "#read missing")
	logIs := func(want string) string { return passesIf(`[ "$(echo $(cat log))" = "` + want + `" ]`) }
	r.task("whole", lines("#write log start", helps, "echo main >> log"), logIs("startsub main"))
	r.task("files", lines("#write log start", "echo $RANDOM > drawn", "#read drawn", "#read missing", "#copy drawn copy", "echo ' main' >> log", parts,
		"[ $(<copy) = {2} ] && echo same >> log"), logIs("start main same"))
	r.task("after", lines("Go.", "echo main >> log", helps, "echo main >> log", parts), logIs("main sub main"))
	r.task("inside", lines("Go.", "echo main >> log", delegate(nil, "echo sub >> log", parts, "echo sub >> log")), logIs("main sub sub"))
	r.task("cut", lines(delegate(map[string]any{"Timeout": time.Second}, "echo sub >> log; sleep 600"), "echo main >> log", parts), passesIf("[ $(grep -c sub log) -le 1 ]"))
	r.task("strays", lines(delegate(nil, "echo $RANDOM$RANDOM | tee drawn", "[ $(<drawn) = {1} ] && echo same > log"), parts), logIs("same"))
	r.run()

	r.expectSharing("twin", "whole", 1, sharing{from: clerk, whole: true, hook: abi.HookStop, turn: 3, commands: 5})
	r.expectSharing("twin", "files", 1, sharing{from: clerk, hook: abi.HookAfterTool, turn: 6, commands: 8, paid: 2})
	r.expectSharing("twin", "after", 1, sharing{from: clerk, hook: abi.HookAfterTool, turn: 4, commands: 1, paid: 1})
	r.expectSharing("twin", "inside", 1, sharing{from: clerk, hook: abi.HookAfterTool, turn: 2, commands: 1, paid: 2})
	r.expect("twin", "cut", trial.Graded, 1, "")
	if result := r.expect("twin", "strays", trial.Graded, 1, ""); !result.From.Strayed {
		t.Errorf("it followed a sub-agent that saw another world: %+v", result.From)
	}
	report := must(replay.Trial(context.Background(), &r.Builder, r.trialDir(clerk, "inside"), r.Harnesses[1]))
	if d := report.Difference; d == nil || d.Hook != abi.HookAfterTool || r.trace(clerk, "inside")[d.Line-2].SubAgent.Event == nil {
		t.Errorf("the twin's replay found %+v", d)
	}
}
