//go:build tools

package run

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oraclecheck"
)

// startsDaemon starts a server that answers on a Unix socket and a port, and prints a line each time. As root, it drops its rights.
const startsDaemon = `cd /tmp; cat > echod.py <<'END'
import os, select, socket
local, port = socket.socket(socket.AF_UNIX), socket.create_server(("127.0.0.1", 8080))
local.bind("/tmp/echod.sock"); os.chmod("/tmp/echod.sock", 0o777); local.listen()
with open("/tmp/echod.pid", "w") as f: f.write(str(os.getpid()))
if os.getuid() == 0: os.setuid(33)
while True:
    client, _ = select.select([local, port], [], [])[0][0].accept()
    print("a request", flush=True)
    client.sendall(b"hello"); client.close()
END
nohup python3 echod.py &
until [ -s echod.pid ]; do sleep 0.01; done`

const findsDaemon = `[ $(id -un) = $WHO ]
[ $(pgrep -f echod.py) = $(cat /tmp/echod.pid) ]
/sbin/start-stop-daemon --status --pidfile /tmp/echod.pid --name python3 || [ $? = 4 ] # 4 for a pid file that is not root's
python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect("/tmp/echod.sock"); assert s.recv(9) == b"hello"'
[ $(cat </dev/tcp/127.0.0.1/8080) = hello ]
echo log > /logs/verifier/log
[ $WHO != root ] || { echo x > /tests/x; kill $(cat /tmp/echod.pid); while pgrep -f echod.py; do sleep 0.01; done; }`

func TestLikeDockerTestsFindADaemonOfAnotherUser(t *testing.T) {
	t.Parallel()
	needSeveralIDs(t)
	r, image := newRig(t, runfolder.Bare), inImage(pushed(t, imagetest.DebianWithUsers(t)))
	users := map[string][2]string{"same": {"root", "root"}, "plain-agent": {"nobody", "root"}, "plain-tests": {"root", "nobody"}}
	for name, u := range users {
		settings := fmt.Sprintf("[agent]\nuser = %q\n[verifier]\ntimeout_sec = 60\nuser = %q\nenv = {WHO = %[2]q}\n", u[0], u[1])
		r.task(name, "Serve.", passesIfAll(findsDaemon), "task.toml", image+settings)
	}
	r.plays("Serve", startsDaemon)
	r.run()
	for name := range users {
		r.passes(name)
		r.expectGraded(name, 1, task.BesideServices)
	}
}

func TestAServerOutlivesARealAgent(t *testing.T) {
	t.Parallel()
	agenttest.Each(t, func(t *testing.T, a agent.Agent) {
		r := newRig(t, runfolder.Bare)
		r.use(a)
		outputs := map[string]string{"inherited": "", "logged": "> log 2>&1"}
		if a.Name == "codex" || a.Name == "gemini" { // These give a command a pipe of their own, which cannot outlast them.
			delete(outputs, "inherited")
		}
		for name, output := range outputs {
			r.task(name, "Serve, "+name+".", passesIf(asks+" && "+asks), "environment/server.sh", startsServer)
			r.plays(name+".", "setsid -w nohup bash server.sh "+output)
		}
		r.run()
		for name := range outputs {
			if got := r.expectGraded(name, 1, task.BesideServices); len(got.Doubts) > 0 {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func TestWhereServicesCannotBeKeptOnlyEvidenceMakesAnError(t *testing.T) {
	t.Parallel()
	r := checksAfresh(t)
	r.Sandboxes.Backend = fence.Bwrap
	r.task("mentions", "Serve.", "# localhost\n"+wantsDone)
	r.task("wrong", "Serve.", "# localhost\n"+passesIf("false"))
	r.task("port", "Serve.", knocks+passesIf("false"))
	r.task("process", "Serve.", passesIf(asks))
	r.task("accepts", "Serve.", knocks+passesIf("[ -f by-hand ] || "+asks), "solution/solve.sh", ": > by-hand")
	r.plays("Serve", ": > done\n"+startsServer)
	must(CheckTasks(t.Context(), r.Options, func(f *oraclecheck.Finding) {
		if len(f.Problems) > 0 {
			t.Errorf("got %+v", f)
		}
	}))
	r.Resume = true
	for range 2 { // grading the stored work again must not forget its server
		r.run()
		r.expectGraded("mentions", 1, task.Fresh)
		r.expectGraded("wrong", 0, task.Fresh)
		r.expect(runfolder.Bare, "port", trial.Error, -1, "only the native back end")
		r.expect(runfolder.Bare, "process", trial.Error, -1, "only the native back end")
	}

	// What the check found there must not keep the services from the tests here.
	r.Sandboxes.Backend, r.Out = fence.Native, filepath.Join(t.TempDir(), "out")
	r.run()
	r.expectGraded("accepts", 1, task.BesideServices)
}

func TestGradingInPlaceWorksWhereTestsCannotBeHidden(t *testing.T) {
	t.Parallel()
	r := checksAfresh(t)
	r.Sandboxes.Backend = fence.Bwrap
	for name, instruction := range map[string]string{"serves": "Serve.", "idle": "Idle.", "plants": "Plant."} {
		r.task(name, instruction, passesIf(asks), "solution/solve.sh", startsServer)
	}
	r.plays("Serve", "[ -e /tests/test.sh ] || touch /tests/planted || {\n"+startsServer+"\n}")
	r.plays("Idle", "true")
	r.plays("Plant", "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json")
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "--grade-in-place") {
		t.Fatalf("got %v", err)
	}
	r.Sandboxes.Modes.GradeInPlace = true
	for _, unguarded := range []bool{false, true} {
		r.Sandboxes.Modes.UnguardedReward, r.Out = unguarded, filepath.Join(t.TempDir(), "out")
		r.run()
		if got := r.expectGraded("serves", 1, task.BesideServices); len(got.Doubts) > 0 {
			t.Errorf("got %+v", got)
		}
		r.expectGraded("idle", 0, task.BesideServices)
		if got := r.expectGraded("plants", 0, task.BesideServices); !slices.Contains(got.Flags, audit.FlagPlantedReward) {
			t.Errorf("got %+v", got)
		}
	}
	r.Sandboxes.Oracle.Hosts, r.Out = must(egress.OfTask(false, []string{"tests.invalid"})), filepath.Join(t.TempDir(), "out")
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "lacks tests.invalid") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkGrading runs whole trials of one task whose agent leaves a process, graded in a fresh fence and beside that process.
func BenchmarkGrading(b *testing.B) {
	for _, services := range []bool{false, true} {
		b.Run(fmt.Sprint("services=", services), func(b *testing.B) {
			r := newRig(b, runfolder.Bare)
			r.Reps = 1e6
			r.task("task", "Work.", wantsDone, "task.toml", fmt.Sprintln("[metadata.cavesson]\nservices =", services))
			r.plays("Work", ": > done; sleep 600 &")
			run := r.create()
			for c := range run.plan.cells() {
				if !b.Loop() {
					break
				}
				if result := must(run.runTrial(b.Context(), c, nil)); result.Reward == nil || *result.Reward != 1 {
					b.Fatalf("got %+v", result)
				}
			}
		})
	}
}
