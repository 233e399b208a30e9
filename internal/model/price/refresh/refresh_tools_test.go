//go:build tools

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheBuiltinTableIsThatOfThePinnedRelease(t *testing.T) {
	t.Parallel()
	wheels := must(filepath.Glob(filepath.Join(os.Getenv("CAVESSON_TEST_LITELLM"), "litellm-*.whl")))
	if len(wheels) != 1 {
		t.Fatal("CAVESSON_TEST_LITELLM names no folder with LiteLLM's wheel; run make test-all")
	}
	day := regexp.MustCompile(`PRICES_DATE := (\S+)`).FindSubmatch(must(os.ReadFile("../../../../mk/prices.mk")))[1]
	table := string(must(os.ReadFile("../prices.yaml")))
	if diff := cmp.Diff(table, refreshed(t, wheels[0], string(day), table)); diff != "" {
		t.Error("run make prices\n", diff)
	}
}
