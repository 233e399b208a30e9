package host

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// Effects are the effects that an instance is granted, each with the function that carries it out. The function's
// error ends the hook's call and is returned from it; a failure that the harness should see goes in the reply.
type Effects map[abi.Effect]func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)

// inEffect marks the context that an instance passes to its effects.
type inEffect struct{ *session }

// hostError is an effect's error on its way through the guest's stack. It is not the harness's fault.
type hostError struct{ error }

func (s *session) effect(stack []uint64) error {
	call, err := s.effectCall(stack)
	if err != nil {
		return err
	}
	s.machine.StopClock()
	reply, err := s.granted[call.Effect()](context.WithValue(s.ctx, inEffect{s}, true), call)
	if err != nil {
		return hostError{err}
	}
	if reply == nil {
		reply = new(abi.EffectReply)
	}
	s.pending = reply.Append(s.pending[:0])
	stack[0] = uint64(len(s.pending))
	return context.Cause(s.ctx)
}

func (s *session) effectCall(stack []uint64) (*abi.EffectCall, error) {
	wire, err := s.take(stack)
	if err != nil {
		return nil, err
	}
	call := new(abi.EffectCall)
	if err = call.Decode(wire); err == nil {
		err = checkEffectCall(call)
	}
	s.effects++
	switch effect := call.Effect(); {
	case err != nil:
		return nil, s.fault(FaultEffect, "made an invalid effect call: %v", err)
	case s.hook == abi.HookUnspecified:
		return nil, s.fault(FaultEffect, "used the %v effect outside a hook; move it into the start hook", effect)
	case !slices.Contains(s.module.manifest.Effects, effect):
		return nil, s.fault(FaultEffect, "used the %v effect without declaring it; add harness.Needs(harness.Effect%s) to init", effect, title(effect.String()))
	case call.Attempt != nil && call.Attempt.Check != nil && !slices.Contains(s.module.manifest.Effects, abi.EffectExec):
		return nil, s.fault(FaultEffect, "gave an attempt a check, which is a command; add harness.Needs(harness.EffectExec) to init")
	case s.effects > s.module.limits.Effects:
		return nil, s.fault(FaultLimit, "used more than %d effects in one episode; use fewer", s.module.limits.Effects)
	}
	return call, nil
}

func checkEffectCall(c *abi.EffectCall) error {
	switch c.Effect() {
	case abi.EffectExec, abi.EffectAttempt:
		return nil
	case abi.EffectModel:
		return checkRequest(c.Model.Messages, c.Model.Params)
	}
	return errors.New("it must ask for exactly one effect")
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
