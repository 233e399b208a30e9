package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

func TestListsTheWorkspace(t *testing.T) {
	h, dir := harnesstest.New(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	h.Exec = harnesstest.RunIn(t, dir)
	system := h.Start("Tidy up.").System
	for _, want := range []string{"Workspace briefing:", "./notes.txt", "Languages:", "Package managers:"} {
		if !strings.Contains(system, want) {
			t.Errorf("%q is missing from %q", want, system)
		}
	}
}

func TestAddsNothingIfTheProbeFails(t *testing.T) {
	for _, result := range []harness.ExecResult{{Output: "half", ExitCode: 1}, {Output: "half", TimedOut: true}} {
		h := harnesstest.New(t)
		h.Exec = func(c harness.Command) harness.ExecResult {
			if c.Timeout != 15*time.Second {
				t.Errorf("the probe may take %v", c.Timeout)
			}
			return result
		}
		if system := h.Start("Tidy up.").System; system != "" || len(h.Notes) != 1 {
			t.Errorf("after %+v it added %q and noted %q", result, system, h.Notes)
		}
	}
}
