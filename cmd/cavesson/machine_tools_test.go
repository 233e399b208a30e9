//go:build linux && tools

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A scriptedTask is a task, with the commands that the model runs on it. Its tests pass if the shell line check succeeds and
// there is a file "done".
type scriptedTask struct {
	toml, check string
	commands    []string
}

const runScripted = "cavesson run --tasks scripted-tasks --model scripted/model.yaml --out out --jobs 8"

func (l *lab) writeScripted(all map[string]scriptedTask) {
	var rules []map[string]any
	for name, c := range all {
		l.write("scripted-tasks/"+name, map[string]string{
			"task.toml": c.toml, "instruction.md": "Do " + name + ".",
			"tests/test.sh": fmt.Sprintf("#!/bin/bash\nif [ -f done ] && { :; %s\n}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt", c.check),
		})
		var replies []map[string]string
		for _, command := range c.commands {
			replies = append(replies, map[string]string{"bash": command})
		}
		rules = append(rules, map[string]any{"task": "Do " + name + ".", "replies": replies})
	}
	script, err := json.Marshal(map[string]any{"rules": rules})
	l.must(err)
	l.write(".", map[string]string{"model.yaml": string(script)})
}

// wantRewards checks each task's result. A reward of -1 stands for an error that blames a full disk.
func (l *lab) wantRewards(want map[string]float64) {
	l.Helper()
	results := l.results("out")
	if len(results) != len(want) {
		l.Errorf("there are %d results, want %d", len(results), len(want))
	}
	for _, r := range results {
		full := r.Status == trial.Error && strings.Contains(r.Reason, "was full")
		if reward := want[r.Task]; reward == -1 && !full || reward != -1 && (r.Reward == nil || *r.Reward != reward) {
			l.Errorf("%s is %s (%s), and should have the reward %v", r.Task, r.Status, r.Reason, reward)
		}
	}
}

// waitsForUs is a shell line that blocks until the test calls the function that [process.awaitWaiting] returns.
const waitsForUs = "touch waiting; until [ -f go ]; do sleep 0.05; done; rm waiting go"

// awaitWaiting waits until n commands are blocked in waitsForUs, and returns a function that lets them go on.
func (p *process) awaitWaiting(n int) (release func()) {
	var found []string
	p.until("the commands to start", func() bool {
		if p.over() {
			p.Fatal("the run ended early")
		}
		agents, _ := filepath.Glob(p.temp + "/*/*/waiting")
		tests, _ := filepath.Glob(p.temp + "/*/*/work/waiting")
		found = append(agents, tests...)
		return len(found) == n
	})
	return func() {
		for _, path := range found {
			_ = os.WriteFile(filepath.Join(filepath.Dir(path), "go"), nil, 0o644) // its fence may have been closed
		}
	}
}

// mountTemp puts the computer's temporary folder in memory.
func (c *computer) mountTemp(size string) {
	c.must(unix.Mount("tmpfs", c.temp, "tmpfs", 0, "size="+size))
	c.Cleanup(func() { c.must(unix.Unmount(c.temp, unix.MNT_DETACH)) })
}

// processTree returns a process and all that descend from it.
func processTree(pid int) []int {
	all := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			id, _ := strconv.Atoi(child)
			all = append(all, processTree(id)...)
		}
	}
	return all
}

const waitingHarness = `package main

import (
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.Needs(harness.EffectExec)
	harness.BeforeTool(func(c *harness.ToolCall) {
		if line, ok := strings.CutPrefix(c.Command, "# "); ok {
			harness.Run(harness.Command{Line: line, Timeout: 12 * time.Second})
		}
	})
}

func main() {}
`

func TestASuspensionUsesUpNoDeadline(t *testing.T) {
	t.Parallel()
	for name, everything := range map[string]bool{"cavesson alone": false, "everything": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const work = waitsForUs + "; touch done"
			c, toolTimeout := newLab(t).builder("here"), "600s"
			if everything { // otherwise the agent and its command run on, and their time does count
				toolTimeout = "12s"
			}
			c.write(".", map[string]string{"waits.go": waitingHarness})
			c.writeScripted(map[string]scriptedTask{
				"agent":  {toml: "[agent]\ntimeout_sec = 12", commands: []string{work}},
				"tests":  {toml: "[verifier]\ntimeout_sec = 12", check: waitsForUs, commands: []string{"touch done"}},
				"effect": {commands: []string{"# " + work}},
				"health": {toml: "[environment.healthcheck]\ntimeout_sec = 12\nretries = 1\ncommand = '" + work + "'", commands: []string{"true"}},
				"hangs":  {toml: "[agent]\ntimeout_sec = 2", commands: []string{"sleep 500; touch done"}}, // the control
			})
			p := c.start(runScripted+" --harness waits.go --grant exec --agent-env CAVESSON_TOOL_TIMEOUT=%s", toolTimeout)
			release, stopped := p.awaitWaiting(4), []int{p.cmd.Process.Pid}
			if everything {
				stopped = processTree(p.cmd.Process.Pid)
			}
			for _, pid := range stopped {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // a sleep may have ended
			}
			time.Sleep(13 * time.Second)
			for _, pid := range stopped {
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
			time.Sleep(300 * time.Millisecond) // so that a deadline which had passed would act first
			release()
			p.exits(0)
			c.wantRewards(map[string]float64{"agent": 1, "tests": 1, "effect": 1, "health": 1, "hangs": 0})
		})
	}
}

func TestOtherProgramsLoadUsesUpNoDeadline(t *testing.T) {
	t.Parallel()
	const burnsASecond = "(ulimit -t 1; while :; do :; done); touch done"
	c := newLab(t).computer("here")
	var allowed unix.CPUSet
	c.must(unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	c.writeScripted(map[string]scriptedTask{"busy": {
		toml: "[agent]\ntimeout_sec = 3\n[verifier]\ntimeout_sec = 3", commands: []string{burnsASecond}, check: burnsASecond,
	}})
	for range 3 { // three busy loops leave the fence a quarter of the processor, so that each second takes four
		other := exec.Command("taskset", "-c", fmt.Sprint(cpu), "timeout", "--foreground", "300", "sh", "-c", "while :; do :; done")
		other.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		c.must(other.Start())
		c.Cleanup(func() {
			_ = syscall.Kill(-other.Process.Pid, syscall.SIGKILL)
			_ = other.Wait()
		})
	}
	c.start("taskset -c %s "+runScripted+" --harness none --agent-env CAVESSON_TOOL_TIMEOUT=3s", fmt.Sprint(cpu)).exits(0)
	c.wantRewards(map[string]float64{"busy": 1})
	if limits := c.results("out")[0].Limits; limits.Agent.StarvedMS == 0 || limits.Oracle.StarvedMS == 0 {
		t.Errorf("no wait is recorded in %+v and %+v", limits.Agent, limits.Oracle)
	}
}

func TestAFullTemporaryFolderGivesErrorsAndThenTheTrueRewards(t *testing.T) {
	t.Parallel()
	const needsRoom = "{ fallocate -l 20M big; ok=$?; rm big; [ $ok = 0 ]; }" // it fails at once, and never fills the disk
	c := newLab(t).computer("here")
	c.mountTemp("16m")
	c.writeScripted(map[string]scriptedTask{
		"agent":  {commands: []string{needsRoom + " && touch done"}},
		"tests":  {check: needsRoom, commands: []string{"touch done"}},
		"modest": {commands: []string{"touch done"}},
		"idle":   {commands: []string{"true"}},
	})
	c.start(runScripted + " --harness none").exits(exitFailed)
	c.wantRewards(map[string]float64{"agent": -1, "tests": -1, "modest": 1, "idle": 0})
	c.must(unix.Mount("", c.temp, "", unix.MS_REMOUNT, "size=100m"))
	c.start(runScripted + " --harness none --resume").exits(0)
	c.wantRewards(map[string]float64{"agent": 1, "tests": 1, "modest": 1, "idle": 0})
}

func TestADiskThatWasFullOnceIsAnErrorUnlessTheAgentPassedItsLimit(t *testing.T) {
	t.Parallel()
	for flags, c := range map[string]struct {
		status int
		reward float64
	}{"": {exitFailed, -1}, " --max-disk 4M": {0, 0}} {
		here := newLab(t).computer("here")
		here.mountTemp("16m")
		// Nothing is printed, and closing the fence frees the room.
		here.writeScripted(map[string]scriptedTask{"quiet": {commands: []string{"exec 3>f; rm f; head -c 20M /dev/zero >&3 2>&- || sleep 500"}}})
		here.start(runScripted + " --harness none" + flags).exits(c.status)
		here.wantRewards(map[string]float64{"quiet": c.reward})
	}
}

func TestAnotherProgramsDiskUseIsNotAnOrdinaryUsersAgents(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	c := newLab(t).computer("here")
	c.mountTemp("1g")
	c.writeScripted(map[string]scriptedTask{
		"locked": {commands: []string{"mkdir a; chmod 0 a; " + waitsForUs, "sleep 1.5; touch done"}},
		"hiding": {commands: []string{waitsForUs, "mkdir a; exec 3>a/f; chmod 0 a; head -c 20M /dev/zero >&3; sleep 500; touch done"}}, // the control
	})
	installed, err := exec.LookPath("cavesson")
	c.must(err)
	c.must(exec.Command("cp", "-L", installed, c.path("cavesson")).Run())
	c.must(os.Chmod(filepath.Dir(c.dir), 0o755))
	for _, dir := range []string{c.dir, c.home, c.temp} {
		c.must(os.Chown(dir, nobody, nobody))
	}
	p := c.start("setpriv --reuid %s --regid %s --clear-groups ./"+runScripted+" --harness none --max-disk 10M", fmt.Sprint(nobody), fmt.Sprint(nobody))
	release := p.awaitWaiting(2)
	c.must(os.WriteFile(c.temp+"/neighbours", make([]byte, 50<<20), 0o644))
	release()
	p.exits(0)
	c.wantRewards(map[string]float64{"locked": 1, "hiding": 0})
}

// The workspace is on a tmpfs, where it takes up more memory than --max-memory allows the agent.
func TestTwoHundredThousandFilesAreGraded(t *testing.T) {
	t.Parallel()
	c := newLab(t).computer("here")
	c.mountTemp("2g,nr_inodes=1m")
	c.must(os.Mkdir(c.temp+"/out", 0o755))
	c.must(os.Symlink(c.temp+"/out", c.path("out")))
	c.writeScripted(map[string]scriptedTask{"many": {
		toml:     "[agent]\ntimeout_sec = 600",
		commands: []string{"for d in {1..200}; do mkdir $d; (cd $d; touch {1..1000}); done; head -c 300M /dev/zero > 1/1; touch done"},
		check:    "[ $(find . -type f | wc -l) = 200001 ]",
	}})
	c.start(runScripted + " --harness none --max-memory 200M").exits(0)
	c.wantRewards(map[string]float64{"many": 1})
}

func TestAnInterruptEndsWorkThatWouldTakeManyMinutes(t *testing.T) {
	t.Parallel()
	c := newLab(t).computer("here")
	c.writeScripted(map[string]scriptedTask{"huge": {commands: []string{"true"}}})
	c.write("scripted-tasks/huge/environment", map[string]string{"data": ""})
	data := c.path("scripted-tasks/huge/environment/data")
	c.must(os.Truncate(data, 1000<<30))
	p := c.start(runScripted + " --harness none")
	c.until("the task to be hashed", func() bool {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.cmd.Process.Pid))
		for _, fd := range open {
			if target, _ := os.Readlink(fd); target == data {
				return true
			}
		}
		return p.over()
	})
	p.signal(syscall.SIGINT)
	p.exits(exitInterrupted)
}

// The work repeats one line, so it is small on the wire, and fills the coordinator's disk only as it is unpacked.
func TestACoordinatorsFullDiskIsNotTheWorkersFault(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hub, far := l.builder("hub"), l.computer("far")
	hub.mountTemp("16m")
	l.writeScripted(map[string]scriptedTask{"large": {commands: []string{"yes | head -c 40000000 > large; touch done"}}})
	coordinator := hub.start(runScripted + " --harness none --listen " + l.freeAddress() + " --invite invite.json").says("Copy invite.json")
	far.start("cavesson worker --join invite.json")
	coordinator.exits(1).says("none on large #1: error: the disk that holds .* is full")
}
