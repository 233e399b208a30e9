package probe

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestUsable(t *testing.T) {
	for statuses, want := range map[[2]string]bool{
		{Passed, Missing}: true, {Passed, Failed}: true, {Denied, Passed}: true,
		{Failed, Passed}: false, {Denied, Missing}: false, {Denied, Denied}: false,
	} {
		if got := usable([]Finding{{Status: statuses[0]}, {Status: statuses[1]}}); got != want {
			t.Errorf("%v: got %v", statuses, got)
		}
	}
}

func TestAppArmorRemedy(t *testing.T) {
	got := appArmorRemedy(fstest.MapFS{appArmorRule: {Data: []byte("1\n")}}, "/opt/a b/*\"\nEOF")
	if want := `profile cavesson "/opt/a b/\052\042\012EOF" flags=(unconfined)`; !strings.Contains(got, want) {
		t.Errorf("got %s, want it to hold %s", got, want)
	}
	if got := appArmorRemedy(fstest.MapFS{appArmorRule: {Data: []byte("0\n")}}, "/opt/cavesson"); got != "" {
		t.Errorf("got %s on a host that needs nothing", got)
	}
}
