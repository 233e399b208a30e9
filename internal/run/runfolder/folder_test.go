package runfolder

import (
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	long := strings.Repeat("é", 150)
	for name, want := range map[string]string{"clip": "clip", "..": "%2E.", "a/b": "a%2Fb", "a%2Fb": "a%252Fb", "\x1b\xff": "%1B%FF", "v1.2 ü": "v1.2 ü"} {
		if got := escape(name); got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
	if a, b := escape(long+"a"), escape(long+"b"); a == b || len(a) > 200 {
		t.Errorf("long names gave %q and %q", a, b)
	}
}
