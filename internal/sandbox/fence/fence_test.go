package fence

import "testing"

func TestCheckTarget(t *testing.T) {
	for _, target := range []string{
		"", "app", "/", "/app/..", "/a\x00", "/proc", "/proc/1", "/dev/shm", "/sys", "/etc", "/etc/x",
		"/run", "/run/cavesson", Self, "/home", "/usr", "/usr/bin", "/lib/",
	} {
		if CheckTarget(target) == nil {
			t.Errorf("%q was accepted", target)
		}
	}
	for _, target := range []string{"/app", "/app/", "/etcetera", "/run/x", "/usr/src/app", Home} {
		if err := CheckTarget(target); err != nil {
			t.Error(err)
		}
	}
}
