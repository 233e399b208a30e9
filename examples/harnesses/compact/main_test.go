package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

var (
	task    = harness.User("Mend the build.")
	tooLong = harness.Error{Kind: harness.ErrorTooLong}
)

// work returns n steps with 10 kB of output each.
func work(n int) (messages []harness.Message) {
	for i := range n {
		messages = append(messages, harnesstest.Exchange(harnesstest.Bash(fmt.Sprint("step ", i)), strings.Repeat("x", 10_000))...)
	}
	return messages
}

// started returns a harness that is ten steps into the task, and the prompts of its side calls. They fail with these
// errors first, and then succeed.
func started(t *testing.T, failures ...harness.Error) (*harnesstest.Harness, *[]string) {
	h, prompts := harnesstest.New(t), new([]string)
	h.Model = func(c harness.ModelCall) (harness.ModelResult, *harness.Error) {
		if *prompts = append(*prompts, c.Messages[0].Text); len(*prompts) <= len(failures) {
			return harness.ModelResult{}, &failures[len(*prompts)-1]
		}
		return harness.ModelResult{Text: fmt.Sprint("summary ", len(*prompts))}, nil
	}
	h.BeforeModel(task)
	if n := len(h.BeforeModel(work(10)...).Messages); n != 21 {
		t.Fatalf("far from the limit, %d messages of 21 are left", n)
	}
	return h, prompts
}

// harnesstest itself fails a test in which a call is parted from its result.
func TestKeepsTheTaskASummaryAndTheLastSteps(t *testing.T) {
	h, prompts := started(t)
	h.ContextTokens = nearLimit
	for round := 1; round <= 2; round++ {
		// Two calls at once, each with a result of its own.
		a, b := work(1), work(1)
		a[0].ToolCalls = append(a[0].ToolCalls, b[0].ToolCalls...)
		got := h.BeforeModel(slices.Concat(work(2), a, b[1:])...).Messages
		if len(got) != 7 || got[0].Text != task.Text || !strings.HasSuffix(got[1].Text, fmt.Sprint("summary ", round)) {
			t.Fatalf("round %d left %.100v", round, got)
		}
	}
	if p := *prompts; !strings.Contains(p[0], task.Text) || !strings.Contains(p[0], "step 9") || !strings.Contains(p[1], "summary 1") {
		t.Error("a side call was not told the task, a step or the summary before")
	}
}

func TestCountsOutputThatNoCallHasSeen(t *testing.T) {
	h, _ := started(t)
	if got := h.BeforeModel(harnesstest.Exchange(harnesstest.Bash("cat log"), strings.Repeat("x", 4*nearLimit))...).Messages; len(got) != 2 {
		t.Errorf("%d messages are left", len(got))
	}
}

func TestDoesNotPayForASummaryThatSavesNothing(t *testing.T) {
	h, prompts := started(t)
	h.ContextTokens = nearLimit
	for range 3 {
		h.BeforeModel(harness.Assistant("Done."), harness.User("Go on."))
	}
	if len(*prompts) != 1 {
		t.Errorf("it made %d side calls", len(*prompts))
	}
}

func TestRetriesATooLongRequestOnce(t *testing.T) {
	h, _ := started(t)
	if _, retried := h.ModelError(tooLong); !retried {
		t.Fatal("no retry")
	}
	if got := h.BeforeModel().Messages; len(got) != 2 || got[0].Text != task.Text {
		t.Errorf("the retry holds %.100v", got)
	}
	if _, retried := h.ModelError(tooLong); retried {
		t.Error("it retried again")
	}
}

func TestRetriesAgainAfterProgress(t *testing.T) {
	h, _ := started(t)
	h.ModelError(tooLong)
	h.BeforeModel()
	h.AfterModel(work(1)[0])
	h.BeforeModel(work(1)...)
	if _, retried := h.ModelError(tooLong); !retried {
		t.Error("no retry")
	}
}

func TestDoesNotRetryInVain(t *testing.T) {
	h, _ := started(t)
	if _, retried := h.ModelError(harness.Error{Kind: harness.ErrorInvalid}); retried {
		t.Error("it retried an invalid request")
	}
	h.Conversation = "2"
	h.BeforeModel(task)
	if _, retried := h.ModelError(tooLong); retried {
		t.Error("it retried a task that is too long by itself")
	}
}

func TestCopesWithFailedSideCalls(t *testing.T) {
	for _, c := range []struct {
		failures         []harness.Error
		callsLeft, calls int
		want             string
	}{
		{[]harness.Error{tooLong}, 9, 2, "summary 2"},
		{[]harness.Error{tooLong, tooLong, tooLong}, 9, 3, "step 0"},
		{[]harness.Error{{Kind: harness.ErrorInvalid}}, 9, 1, "step 0"},
		{nil, 1, 0, "step 0"},
	} {
		h, prompts := started(t, c.failures...)
		h.ContextTokens, h.Left.ModelCalls = nearLimit, c.callsLeft
		got, p := h.BeforeModel().Messages[1].Text, *prompts
		if len(p) != c.calls || !strings.Contains(got, c.want) || len(got) > 2*summaryBytes {
			t.Errorf("%+v: %d side calls left %.100q", c, len(p), got)
		}
		if len(p) > 1 && len(p[1]) >= len(p[0]) {
			t.Errorf("%+v: the second side call is no shorter", c)
		}
	}
}
