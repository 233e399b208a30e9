package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

func labelled(text, label string) harness.Example {
	return harness.Example{Instruction: text + "\n\nChoose one of these labels:\n\n- food", Labels: []string{label}}
}

// nearestLabel stands in for a model that always answers with the label of the first example in its prompt.
func nearestLabel(c harness.ModelCall) (harness.ModelResult, *harness.Error) {
	_, rest, _ := strings.Cut(c.Messages[0].Text, "Label: ")
	return harness.ModelResult{Text: strings.Fields(rest)[0] + "\n"}, nil
}

func TestARareWordOutweighsCommonOnes(t *testing.T) {
	h := harnesstest.New(t)
	h.Model = nearestLabel
	h.Learn(labelled("this is the best film of the year", "film"), labelled("this is the best goal of the year", "sport"), labelled("a soup", "food"))
	h.Start("this is the soup")
	if !h.Ended || h.FinalText != "food" {
		t.Errorf("ended: %t, with %q", h.Ended, h.FinalText)
	}
}

func TestAFullMemoryStaysWithinItsLimits(t *testing.T) {
	h := harnesstest.New(t)
	h.Model = nearestLabel
	for batch := range 3 {
		var examples []harness.Example
		for i := batch * 1000; i < (batch+1)*1000; i++ {
			var text string
			for word := range 80 {
				text += fmt.Sprintf("w%dx%d ", i, word)
			}
			examples = append(examples, labelled(text, fmt.Sprint("label", i)))
		}
		h.Learn(examples...)
	}
	h.Start("w1500x3")
	if h.FinalText != "label1500" || len(h.Memory) < 1_000_000 {
		t.Errorf("got %q from %d bytes", h.FinalText, len(h.Memory))
	}
}
