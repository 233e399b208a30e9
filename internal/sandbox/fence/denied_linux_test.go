package fence

import (
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestDeniedNamesTheRemedy(t *testing.T) {
	const appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for remedy, host := range map[string]fstest.MapFS{
		"AppArmor":                         {appArmor: {Data: []byte("1\n")}},
		"Docker":                           {".dockerenv": {}, appArmor: {Data: []byte("1\n")}},
		"sysctl user.max_user_namespaces=": {"proc/sys/user/max_user_namespaces": {Data: []byte("0\n")}},
		"wsl --set-version":                {"proc/sys/kernel/osrelease": {Data: []byte("4.4.0-19041-Microsoft\n")}},
		"Linux 5.12":                       {appArmor: {Data: []byte("0\n")}},
	} {
		if got := denied(host, unix.EPERM).Error(); !strings.Contains(got, remedy) || !strings.Contains(got, "not permitted") {
			t.Errorf("got %q, want the cause and %q", got, remedy)
		}
	}
}

// A fence is itself a host that denies namespaces.
func TestStartWhereNamespacesAreDenied(t *testing.T) {
	t.Parallel()
	roleInside(t, start(t, Spec{Self: true}), "role-launch", "echo ran").fails(t, "denies it namespaces")
}
