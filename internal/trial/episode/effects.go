package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

const (
	defaultExecTimeout = time.Minute
	// maxCommandBytes is under the kernel's limit on one argument.
	maxCommandBytes = 128_000
)

type effectFunc = func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)

func (e *episode) effects() host.Effects {
	granted := host.Effects{}
	for effect, f := range (host.Effects{abi.EffectExec: e.exec, abi.EffectModel: e.ask, abi.EffectAttempt: e.attempt}) {
		if slices.Contains(e.Grant, effect) {
			granted[effect] = e.traced(f)
		}
	}
	return granted
}

// traced records an effect. It runs inside a hook, so e.mu is held.
func (e *episode) traced(f effectFunc) effectFunc {
	return func(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
		if err := e.trace.Write(trace.Record{Type: trace.TypeEffectCall, EffectCall: call}); err != nil {
			return nil, err
		}
		perform := f
		if e.firing == abi.HookLearn && call.Model == nil {
			perform = withoutWorkspace
		}
		reply, err := perform(ctx, call)
		if err != nil {
			return nil, err
		}
		e.Secrets.Message(reply)
		return reply, e.trace.Write(trace.Record{Type: trace.TypeEffectReply, EffectReply: reply})
	}
}

func withoutWorkspace(context.Context, *abi.EffectCall) (*abi.EffectReply, error) {
	return refuse("learn has no workspace, so only the model effect works there"), nil
}

func refuse(format string, args ...any) *abi.EffectReply {
	return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: fmt.Sprintf(format, args...)}}
}

func (e *episode) ask(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	reply, failure, err := e.gateway.Ask(call.Model)
	return &abi.EffectReply{Model: reply, Error: failure}, err
}

func checkCommand(c *abi.ExecCall) (refusal *abi.EffectReply) {
	if c != nil && (len(c.Command) > maxCommandBytes || strings.ContainsRune(c.Command, 0)) {
		return refuse("a command may not hold a NUL byte or more than 128,000 bytes; pass data as standard input")
	}
	return nil
}

// duration caps a harness's number at a year, so that it cannot overflow.
func duration(ms uint64) time.Duration {
	return time.Duration(min(ms, 365*24*3600*1000)) * time.Millisecond
}

var errExecTimeout = errors.New("the command timed out")

func (e *episode) exec(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Exec
	if refusal := checkCommand(c); refusal != nil {
		return refusal, nil
	}
	e.meddled.Store(true)
	limited, cancel := e.fence.WithTimeoutCause(ctx, cmp.Or(duration(c.TimeoutMS), defaultExecTimeout), errExecTimeout)
	defer cancel()
	output := e.Secrets.Log(maxOutput)
	exit, err := e.fence.Run(limited, fence.Command{
		Args: []string{e.Task.Site.Shell(), "-c", "--", c.Command}, Env: e.env(),
		Stdin: strings.NewReader(c.Stdin), Stdout: output, Stderr: output,
	})
	timedOut := errors.Is(err, errExecTimeout)
	if err != nil && !timedOut {
		return nil, err
	}
	return &abi.EffectReply{Exec: &abi.ExecReply{Output: output.String(), ExitCode: int32(exit), TimedOut: timedOut, Truncated: output.Truncated()}}, nil
}
