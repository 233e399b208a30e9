package main

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

// trying returns a harness whose attempts write these texts in turn. An empty text means that the attempt writes nothing.
func trying(t *testing.T, texts ...string) *harnesstest.Harness {
	h := harnesstest.New(t)
	h.Attempt = func(harness.AttemptCall) (a harness.AttemptResult, _ *harness.Error) {
		a.FinalText, texts = texts[0], texts[1:]
		if a.FinalText != "" {
			a.Files = []harness.File{{Path: "answer", Content: a.FinalText}}
		}
		return a, nil
	}
	return h
}

func TestAdoptsTheOneThatTheModelRanksFirst(t *testing.T) {
	for reply, want := range map[string]int{"Of the 2, the best is 2.": 3, "Attempt 1": 2, "7": 2, "Neither.": 2} {
		h := trying(t, "", "poor", "good")
		h.Model = func(c harness.ModelCall) (harness.ModelResult, *harness.Error) {
			if prompt := c.Messages[0].Text; !strings.Contains(prompt, "It wrote answer:\ngood") || strings.Contains(prompt, "Attempt 3") {
				t.Errorf("the judge was shown %q", prompt)
			}
			return harness.ModelResult{Text: reply}, nil
		}
		h.Start("Answer.")
		if h.Adopted != want {
			t.Errorf("%q: adopted %d, want %d", reply, h.Adopted, want)
		}
	}
}

func TestNeedsNoJudgeForFewerThanTwo(t *testing.T) {
	one, none := trying(t, "", "only", ""), trying(t, "", "", "")
	one.Start("Answer.")
	if one.Adopted != 2 || one.FinalText != "only" {
		t.Errorf("adopted %d, with %q", one.Adopted, one.FinalText)
	}
	none.Start("Answer.")
	if none.Ended {
		t.Error("it ended the episode with nothing to adopt")
	}
}
