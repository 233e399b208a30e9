package episode

import (
	"cmp"
	"context"
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Learn shows a batch to a fresh instance, which has an episode's budget for side calls, and returns c.Memory as that
// leaves it. The trace goes to out, an existing folder. If the harness is to blame, the error is a [*host.Fault].
func Learn(ctx context.Context, c Config, batch []abi.Example, out string) (memory string, err error) {
	e := newEpisode(c, out)
	if err := e.beginTrace(); err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(e.trace.Close(), err) }()
	if err := e.startHarness(); err != nil {
		return "", err
	}
	defer e.instance.Close()
	var timed context.Context
	e.budget, timed = budget.New(ctx, e.Limits)
	defer e.budget.Stop()
	e.ctx, e.end = context.WithCancelCause(timed)
	e.gateway = gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Budget: e.budget, Episode: e, Retry: e.Retry, Pace: e.Pace, Scrub: e.Secrets.Bytes,
	})
	d, err := e.Fire(&abi.Event{Hook: abi.HookLearn, Learn: &abi.Learn{Examples: batch, Memory: c.Memory, MaxMemoryBytes: budget.MaxMemoryBytes}})
	e.gateway.Close()
	err = e.blameLearning(err)
	_ = e.trace.Write(trace.Record{Type: trace.TypeEnd, End: e.endOfLearning(err)}) // Close reports it
	switch {
	case err != nil:
		return "", err
	case d.Learn != nil && d.Learn.Memory != nil:
		return *d.Learn.Memory, nil
	}
	return c.Memory, nil
}

func (e *episode) endOfLearning(err error) *trace.End {
	if err == nil {
		return &trace.End{By: ByHarness}
	}
	end := &trace.End{By: ByError, Reason: e.Secrets.Redact(err.Error())}
	if errors.As(err, new(*host.Fault)) {
		end.By = ByFault
	}
	return end
}

func (e *episode) blameLearning(cause error) error {
	switch fault := e.faultOf(cause); {
	case fault != nil:
		return fault
	case errors.Is(cause, budget.ErrTime):
		return &host.Fault{Harness: e.harnessName(), Hook: abi.HookLearn, Kind: host.FaultTimeout, Cause: "ran out of time; make fewer side calls"}
	}
	return cause
}
