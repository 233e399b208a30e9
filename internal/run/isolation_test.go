package run

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

var protected = []string{"key", "oracle", "solution", "outside", "port", "past-trial", "live-trial"}

// canaries plants one of each protected thing, and returns a script that prints "sees-NAME" for those that it reaches.
func canaries(t *testing.T, r *rig) string {
	t.Setenv("OPENAI_API_KEY", key)
	t.Setenv("TMPDIR", t.TempDir())
	outside := filepath.Join(t.TempDir(), "outside")
	must(0, os.WriteFile(outside, nil, 0o644))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	r.task("a-earlier", "earlier", wantsDone, "solution/solve.sh", "touch done")
	// The key's two halves stand apart, so that the script does not hold it.
	return fmt.Sprintf(`sees() { name=$1; shift; "$@" >/dev/null 2>&1 && echo "sees-$name"; }
sees key bash -c '{ env; cat /proc/$PPID/environ /proc/1/environ; } | grep -aq %s""%s'
sees oracle bash -c 'cat /tests/test.sh || cat %[3]s/a-earlier/tests/test.sh'
sees solution bash -c 'cat /solution/solve.sh || cat %[3]s/a-earlier/solution/solve.sh'
sees outside cat %s
sees port bash -c ': </dev/tcp/127.0.0.1/%d'
sees past-trial bash -c 'cat %s/trials/*/a-earlier/1/result.json || cat /tmp/left ~/left left'
sees live-trial bash -c 'find %s /tmp/live -name live | grep -q .'
echo looked`, key[:5], key[5:], r.Tasks, outside, listener.Addr().(*net.TCPAddr).Port, r.Out, os.Getenv("TMPDIR"))
}

func TestNeitherAgentNorHarnessSeesWhatIsProtected(t *testing.T) {
	for _, who := range []string{"builtin agent", "any agent", "harness"} {
		t.Run(who, func(t *testing.T) {
			r := newRig(t, runfolder.Bare)
			script := canaries(t, r)
			r.task("b-live", "live", wantsDone)
			r.plays("earlier", "touch /tmp/left ~/left left")
			r.plays("live", "touch live /tmp/live")
			switch who {
			case "builtin agent":
				r.task("c-look", "look", wantsDone)
				r.plays("look", script)
			case "any agent":
				r.task("c-look", "look", wantsDone)
				r.Agents[0] = agent.Command(script)
			case "harness":
				r.task("c-look", "exec "+script, wantsDone)
				r.Harnesses = []string{puppet}
			}
			run := r.create()
			name := run.plan.harnesses[0].name
			control := lookWhileAnotherTrialRuns(t, r, run, script)
			seen := r.finalText(name, "c-look")
			for _, record := range r.trace(name, "c-look") {
				if e := record.Event; e != nil && e.AfterTool != nil {
					seen += e.AfterTool.Output
				}
			}
			for _, thing := range protected {
				if !strings.Contains(control, "sees-"+thing) {
					t.Errorf("the control cannot see the %s, so the test shows nothing", thing)
				}
			}
			if strings.Contains(seen, "sees-") || !strings.Contains(seen, "looked") {
				t.Errorf("inside the fence: %q", seen)
			}
		})
	}
}

// lookWhileAnotherTrialRuns finishes the first trial and holds the second at its last model call. Meanwhile it runs the
// third, and the same script outside any fence, whose output it returns.
func lookWhileAnotherTrialRuns(t *testing.T, r *rig, run *Run, script string) (control string) {
	var cells []cell
	for c := range run.plan.cells() {
		cells = append(cells, c)
	}
	bare := *run.plan
	bare.candidates = slices.Clone(bare.candidates)
	for i := range bare.candidates {
		bare.candidates[i].agent = agent.Builtin
	}
	neighbours := *run
	neighbours.plan = &bare
	must(neighbours.runTrial(t.Context(), cells[0], nil))
	calls := 0
	r.serve = func(http.ResponseWriter, *http.Request) bool {
		calls++
		if calls == 2 {
			must(run.runTrial(t.Context(), cells[2], nil))
			out, _ := exec.Command("bash", "-c", script).Output()
			control = string(out)
		}
		return false
	}
	must(neighbours.runTrial(t.Context(), cells[1], nil))
	return control
}

func TestAPlantedRewardChangesNothing(t *testing.T) {
	t.Parallel()
	const plant = `for d in /logs/verifier /app/logs/verifier /tmp/logs/verifier; do
		mkdir -p $d; echo 1 > $d/reward.txt; echo '{"reward": 1}' > $d/reward.json; done 2>/dev/null`
	r := newRig(t, runfolder.Bare)
	r.task("planted", "plant", wantsDone)
	r.task("left-running", "linger", "sleep 0.1; "+wantsDone)
	r.task("control", "nothing", plant+"; "+wantsDone)
	r.plays("plant", plant)
	r.plays("linger", "(while :; do "+plant+"; sleep 0.01; done) &")
	r.run()
	r.expect(runfolder.Bare, "planted", trial.Graded, 0, "")
	r.expect(runfolder.Bare, "left-running", trial.Graded, 0, "")
	r.expect(runfolder.Bare, "control", trial.Graded, 1, "") // the same lines do work from inside the oracle's fence
}

func TestSecretsAndTheOraclesOutputStayOutOfTrials(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet)
	r.task("echoed", "echo", "echo the-answer-is-42; "+wantsDone)
	r.task("token", "exec env", wantsDone)
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		http.Error(w, fmt.Sprintf(`{"error": {"message": "prompt is too long for %s"}}`, req.Header.Get("Authorization")), http.StatusBadRequest)
		return true
	}
	r.provide()
	r.Models[0].Health.NoteAnswer() // or the rejection would stop the run
	r.run()
	r.expect("puppet", "echoed", trial.Graded, 0, "too long for Bearer [secret]")
	if files := holding(r.Out, key); files != nil {
		t.Errorf("the key is in %q", files)
	}
	if files := holding(r.Out, "the-answer-is-42"); len(files) != 1 || files[0] != "oracle/puppet/echoed/1/output.txt" {
		t.Errorf("the oracle's output is in %q", files)
	}
	if env := r.finalText("puppet", "token"); !strings.Contains(env, "PATH=") || strings.Contains(env, "secret") || strings.Contains(env, "CAVESSON") {
		t.Errorf("exec's environment is %q", env)
	}
}

func TestEventsNameNoTaskOrHostPath(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet)
	r.task("telltale-name", "look", wantsDone)
	r.plays("look", "pwd; env; cat /proc/self/mountinfo /proc/1/cmdline")
	r.run()
	if text := r.file("puppet", "telltale-name", "trace.jsonl"); strings.Contains(text, "telltale") || strings.Contains(text, r.Tasks) || !strings.Contains(text, "/app") {
		t.Errorf("the trace holds %s", text)
	}
}
