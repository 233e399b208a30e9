package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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

// An engine's compiler cannot be stopped from inside its process, so a child with limits fills the cache first.
const childName = "cavesson-compile"

// The child's exit statuses, beside 0 and the runtime's own.
const exitMemory, exitTime = 70, 71

// patience bounds the child's life. Waiting for a processor is not the module's fault, so passing it refuses nothing.
const patience = 15 * time.Minute

type childLimits struct {
	Time   time.Duration // of processors
	Memory uint64
}

var compileLimits = childLimits{time.Minute, 2 << 30}

type childJob struct {
	Engine, CacheDir string
	Harness          host.Limits
	Limits           childLimits
}

func init() {
	if len(os.Args) == 2 && os.Args[0] == childName {
		os.Exit(child(os.Args[1]))
	}
}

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
	cmd.Args[0], cmd.Env, cmd.Stdin = childName, []string{}, bytes.NewReader(wasm)
	var exit *exec.ExitError
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case limited.Err() != nil:
		return fmt.Errorf("compiling %s had not ended after %v; try again when this machine is less busy", c.Name, patience)
	case errors.As(err, &exit) && exit.ExitCode() == exitTime:
		return refuse(c.Name, "it takes more than %v to compile; make it smaller", limits.Time)
	case errors.As(err, &exit) && exit.ExitCode() == exitMemory:
		return refuse(c.Name, "it takes more than %d MiB to compile; make it smaller", limits.Memory>>20)
	case errors.As(err, &exit) && exit.Exited():
		return refuse(c.Name, "the engine crashed while compiling it (%v); build it another way", err)
	default:
		return fmt.Errorf("compiling %s: %w", c.Name, err)
	}
}

// child leaves it to the parent to report a module that is refused.
func child(arg string) int {
	var job childJob
	wasm, err := io.ReadAll(os.Stdin)
	if err != nil || json.Unmarshal([]byte(arg), &job) != nil {
		return 1
	}
	go watch(job.Limits)
	// The parent initialises the module, so here a token amount of fuel cuts that short.
	job.Harness.Fuel = 1
	_, _ = host.Load(context.Background(), wasm, host.Config{Engine: job.Engine, CacheDir: job.CacheDir, Limits: job.Harness})
	return 0
}

// watch also keeps the time, in case the parent is killed.
func watch(limits childLimits) {
	for ; limit.OwnCPUTime() < limits.Time; time.Sleep(5 * time.Millisecond) {
		if resident() > limits.Memory {
			os.Exit(exitMemory)
		}
	}
	os.Exit(exitTime)
}

// resident is this process's memory. Where the system does not tell, it is the Go runtime's share.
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
