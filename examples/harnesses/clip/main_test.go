package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

func clipped(t *testing.T, output string) string {
	return harnesstest.New(t).AfterTool(harnesstest.Bash("make"), harnesstest.Result{Output: output})
}

func TestLeavesAShortOutput(t *testing.T) {
	if output := strings.Repeat("x", 2*keep); clipped(t, output) != output {
		t.Error("it changed")
	}
}

func TestKeepsBothEndsAndCountsTheRest(t *testing.T) {
	head, tail := strings.Repeat("<", keep), strings.Repeat(">", keep)
	got := clipped(t, head+strings.Repeat("#", 5000)+tail)
	if !strings.HasPrefix(got, head+"\n[5000 bytes cut") || !strings.HasSuffix(got, tail) || strings.Contains(got, "#") {
		t.Errorf("got %q", got)
	}
}

func TestNeverSplitsACharacter(t *testing.T) {
	if !utf8.ValidString(clipped(t, strings.Repeat("€", keep))) {
		t.Error("the output is not UTF-8")
	}
}
