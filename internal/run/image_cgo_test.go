//go:build wasmtime

package run

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
)

// With wasmtime, the test's own binary needs libm. The other tests of images are the control.
func TestAnImageWithoutOurLibrariesIsRefused(t *testing.T) {
	r := newRig(t, runfolder.Bare)
	r.task("task", "Work.", wantsDone, "environment/empty", "", "environment/Dockerfile",
		"FROM "+pushed(t, imagetest.Tiny(t))+"\nENV LD_LIBRARY_PATH=/broken\nCOPY empty /broken/libm.so.6\n")
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("got %v", err)
	}
}
