//go:build tools

package run

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// The twin parts from the clerk after the sub-agent, and so runs its commands again.
func TestSubAgentsAndFilesUnderOtherMakersAgents(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a agent.Agent) {
		r := newClerkRig(t, clerk, "twin")
		r.ShareReplies, r.Jobs = true, 1
		r.use(a)
		r.playSteps(map[string][]step{
			"main": {commands(`#agent {"Task": "\u0050lay sub."}`), commands("echo main >> log; : only twin")},
			"sub":  {commands("echo sub >> log"), commands("#copy log copy")},
		})
		r.task("task", "Play main.", passesIf(`[ "$(echo $(cat log copy))" = "sub main sub" ]`))
		r.run()
		r.expectNotes("task", "copied", "agent after 3: Done.")
		first, second := r.expect(clerk, "task", trial.Graded, 1, ""), r.expect("twin", "task", trial.Graded, 1, "")
		if first.Usage.SubAgentCalls != 3 || strings.Contains(strings.Join(first.Flags, " "), "events") || second.From.Strayed || second.Paid.ModelCalls != 1 {
			t.Errorf("got %s", must(json.Marshal([]trial.Result{first, second})))
		}
	})
}

// Both harnesses offer the agent the same tool, and make the same call. But a sub-agent can have only a tool of the manifest's.
func TestASubAgentIsNotSharedWithAHarnessThatCannotRunIt(t *testing.T) {
	t.Parallel()
	const source = `from cavesson import harness
harness.needs("agent")

@harness.tool(offered=OFFERED)
def look() -> str:
    """Look."""
    return "Seen."

@harness.on_start
def start(s):
    if not OFFERED:
        s.define_tool(look)

@harness.on_stop
def stop(s):
    harness.agent("Help.\n: > done", tools=["bash", "look"])
`
	r, dir := newClerkRig(t), t.TempDir()
	r.ShareReplies, r.Jobs = true, 1
	for _, h := range [][2]string{{"declares", "True"}, {"twin", "(True)"}, {"defines", "False"}} {
		r.Harnesses = append(r.Harnesses, filepath.Join(dir, h[0]+".py"))
		must(0, os.WriteFile(r.Harnesses[len(r.Harnesses)-1], []byte(strings.ReplaceAll(source, "OFFERED", h[1])), 0o644))
	}
	r.task("task", "Go.", wantsDone)
	r.run()
	if twin := r.expect("twin", "task", trial.Graded, 1, ""); twin.Paid.ModelCalls != 0 {
		t.Errorf("the twin paid %+v", twin.Paid)
	}
	r.expect("defines", "task", trial.HarnessFault, 0, `a sub-agent cannot have the tool "look"`)
}

func TestFilesAndSubAgentsHaveTheAgentsUser(t *testing.T) {
	t.Parallel()
	needSeveralIDs(t)
	r, image := newClerkRig(t, clerk), inImage(pushed(t, imagetest.Tiny(t)))
	orders := lines("#write /etc/made x", "#read /root/missing", "#write /tmp/file x", delegate(nil, ": > /tmp/sub"))
	for _, user := range []string{"agent", "root"} {
		r.task(user, orders, passesIf(`[ "$(echo $(stat -c %U /tmp/file /tmp/sub))" = "`+user+" "+user+`" ]`), "task.toml", image+"[agent]\nuser = '"+user+"'\n")
	}
	r.run()
	r.expectNotes("agent", `invalid: cannot write "/etc/made": permission denied`, `invalid: cannot read "/root/missing": permission denied`, "written", "agent")
	r.expectNotes("root", "written", "not_found", "written", "agent")
	r.expect(clerk, "agent", trial.Graded, 1, "")
	r.expect(clerk, "root", trial.Graded, 1, "")
}
