package harnesstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

// maxAttempts is the limit that a real run puts on the attempts of one episode.
const maxAttempts = 16

// StartAttempt is [Harness.Start] for the instance that serves an attempt, and so cannot make one. number counts from 1.
func (h *Harness) StartAttempt(instruction string, number int, input string) Started {
	h.t.Helper()
	if number < 1 {
		h.t.Fatal("attempts count from 1; use Start for the episode itself")
	}
	return h.start(&abi.Start{Instruction: instruction, Attempt: uint32(number), AttemptInput: input})
}

func (h *Harness) attempt(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c, check := call.Attempt, value(call.Attempt.Check)
	if err := h.checkAttempt(c); err != nil {
		return invalid(err)
	}
	if err := checkCommand(check.Command); err != nil {
		return invalid(err)
	}
	if h.Attempt == nil {
		return nil, fmt.Errorf("%s made an attempt; set Harness.Attempt to answer it", h.module.Name())
	}
	r, failure := h.Attempt(harness.AttemptCall{
		AppendTask: c.AppendTask, Input: c.Input, From: int(c.From), MaxModelCalls: int(c.MaxModelCalls),
		Timeout: time.Duration(c.TimeoutMS) * time.Millisecond, Check: newCommand(&check),
	})
	if failure != nil {
		return &abi.EffectReply{Error: failure}, nil
	}
	h.attempts++
	reply := &abi.AttemptReply{Number: h.attempts, FinalText: r.FinalText, EndedBy: cmp.Or(r.EndedBy, "agent"), Files: r.Files, ModelCalls: uint32(r.ModelCalls)}
	if c.Check != nil && r.Check != nil {
		reply.Check = newExecReply(*r.Check)
	}
	return &abi.EffectReply{Attempt: reply}, nil
}

func (h *Harness) checkAttempt(c *abi.AttemptCall) error {
	switch {
	case h.inAttempt:
		return errors.New("an attempt cannot make attempts; look at its number in the start hook")
	case h.attempts == maxAttempts:
		return fmt.Errorf("an episode can make at most %d attempts", maxAttempts)
	case c.From > h.attempts:
		return fmt.Errorf("there is no attempt %d to go on from; use the number of an earlier one, or 0", c.From)
	}
	return nil
}
