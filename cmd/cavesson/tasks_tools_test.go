//go:build linux && tools

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHarborAcceptsOurFiles(t *testing.T) {
	python := os.Getenv("CAVESSON_TEST_HARBOR")
	if python == "" {
		t.Fatal("CAVESSON_TEST_HARBOR is not set; run make test-all")
	}
	transcripts(t, "testdata/harbor", "PATH="+filepath.Dir(python)+string(os.PathListSeparator)+os.Getenv("PATH"))
}
