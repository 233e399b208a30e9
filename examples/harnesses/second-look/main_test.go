package main

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

func TestAcceptsAStopOnlyDirectlyAfterARefusal(t *testing.T) {
	h := harnesstest.New(t)
	h.Start("Sort the names.")
	if message := h.Stop("Done."); !strings.Contains(message, "Sort the names.") || !strings.Contains(message, checklist) {
		t.Errorf("the first stop got %q", message)
	}
	h.Shell("sort -o names names")
	if h.Stop("Mended.") == "" {
		t.Error("a stop after more work was accepted")
	}
	if message := h.Stop("Checked."); message != "" {
		t.Errorf("the stop that followed directly got %q", message)
	}
}
