package build

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/metrics"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// childName is the argv[0] of the process that compiles a module. An engine's compiler cannot be stopped from inside its own
// process, so a child with limits does the work, and leaves the result in the cache.
const childName = "cavesson-compile"

// The child exits with one of these statuses when it passes a limit.
const exitMemory, exitTime = 70, 71

// patience is the wall-clock timeout of the child that compiles. It may expire on a busy machine, so the harness is not blamed.
const patience = 15 * time.Minute

type childLimits struct {
	Time   time.Duration // CPU time
	Memory uint64
}

var compileLimits = childLimits{time.Minute, 2 << 30}

type childJob struct {
	Engine, CacheDir string
	Harness          host.Limits
	Limits           childLimits
}

// init runs [child] and exits if this process was started to compile a module. cmd/cavesson/roles.go lists all such helper processes.
func init() {
	if len(os.Args) == 2 && os.Args[0] == childName {
		os.Exit(child(os.Args[1]))
	}
}

// compileInChild compiles a module into the engine's cache, in a child process that is ended if it passes the limits.
func compileInChild(ctx context.Context, c host.Config, wasm []byte, limits childLimits) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	job, err := json.Marshal(childJob{c.Engine, c.CacheDir, c.Limits, limits})
	if err != nil {
		return err
	}
	limited, cancel := awake.WithTimeoutCause(ctx, patience, nil)
	defer cancel()
	cmd := exec.CommandContext(limited, self, string(job))
	cmd.Args[0] = childName
	cmd.Env = []string{}
	cmd.Stdin = bytes.NewReader(wasm)
	err = cmd.Run()
	status := cmd.ProcessState.ExitCode() // It is -1 if the child did not start, or was killed by a signal.
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case limited.Err() != nil:
		return fmt.Errorf("compiling %s had not ended after %v; try again when this machine is less busy", c.Name, patience)
	case status == exitTime:
		return refuse(c.Name, "it takes more than %v to compile; make it smaller", limits.Time)
	case status == exitMemory:
		return refuse(c.Name, "it takes more than %d MiB to compile; make it smaller", limits.Memory>>20)
	case status > 0:
		return refuse(c.Name, "the engine crashed while compiling it (%v); build it another way", err)
	default:
		return fmt.Errorf("compiling %s: %w", c.Name, err)
	}
}

// child is the main function of the process that compiles a module. It ignores load errors, which the parent's own load reports.
func child(arg string) int {
	var job childJob
	wasm, err := io.ReadAll(os.Stdin)
	if err != nil || json.Unmarshal([]byte(arg), &job) != nil {
		return 1
	}
	go watch(job.Limits)
	// Only the compiled code is wanted, so give the module too little fuel to initialise itself.
	job.Harness.Fuel = 1
	_, _ = host.Load(context.Background(), wasm, host.Config{Engine: job.Engine, CacheDir: job.CacheDir, Limits: job.Harness})
	return 0
}

// watch ends this process when it passes a limit. It runs in the child, so that the limits hold even if the parent is killed.
func watch(limits childLimits) {
	for ; limit.OwnCPUTime() < limits.Time; time.Sleep(5 * time.Millisecond) {
		if resident() > limits.Memory {
			os.Exit(exitMemory)
		}
	}
	os.Exit(exitTime)
}

// resident returns this process's resident memory. Without /proc, it returns what the Go runtime has mapped.
func resident() uint64 {
	var size, pages uint64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		if _, err := fmt.Sscan(string(statm), &size, &pages); err == nil {
			return pages * uint64(os.Getpagesize())
		}
	}
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
