package main

import (
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

// at fires a model call at the given minute of an episode that may last 100 minutes.
func at(h *harnesstest.Harness, minute time.Duration) harnesstest.Request {
	h.Elapsed, h.Left.Time = minute*time.Minute, (100-minute)*time.Minute
	return h.BeforeModel(harness.User("Go on."))
}

func TestThinksHardestAtBothEnds(t *testing.T) {
	for minute, want := range map[time.Duration]harness.Effort{
		0: harness.EffortHigh, 24: harness.EffortHigh, 25: harness.EffortMedium,
		74: harness.EffortMedium, 75: harness.EffortHigh, 100: harness.EffortHigh,
	} {
		if got := at(harnesstest.New(t), minute).Params.Effort; got != want {
			t.Errorf("at minute %d the effort is %v, want %v", minute, got, want)
		}
	}
}

func TestWarnsTheMainConversationOnce(t *testing.T) {
	h := harnesstest.New(t)
	for _, step := range []struct {
		conversation string
		minute       time.Duration
		warned       bool
	}{{"main", 89, false}, {"2", 90, false}, {"main", 91, true}, {"main", 95, false}} {
		h.Conversation = step.conversation
		messages := at(h, step.minute).Messages
		if last := messages[len(messages)-1].Text; strings.HasPrefix(last, "Time is nearly up") != step.warned {
			t.Errorf("%+v ends with %q", step, last)
		}
	}
}
