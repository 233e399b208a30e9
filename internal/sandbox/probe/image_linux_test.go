package probe

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

func TestImages(t *testing.T) {
	if f := examineImages(t.Context(), ""); f.Status != Passed {
		t.Errorf("got %+v", f)
	}
	if f := examineImages(t.Context(), fence.Bwrap); f.Status != Failed || !strings.Contains(f.Problem, "use the native one") {
		t.Errorf("got %+v", f)
	}
}
