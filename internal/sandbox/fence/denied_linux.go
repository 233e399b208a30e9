package fence

import (
	"fmt"
	"io/fs"
	"strings"
)

// obstacles are the known reasons for which a host denies namespaces, most
// telling first. Each applies if its file exists and begins with its text.
var obstacles = []struct{ file, begins, remedy string }{
	{"proc/sys/user/max_user_namespaces", "0",
		"user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=16384`"},
	{"proc/sys/kernel/osrelease", "4.4.0-",
		"this kernel is too old, or is WSL 1, which has no namespaces: in Windows, run `wsl --set-version DISTRIBUTION 2` and `wsl --update`"},
	{".dockerenv", "",
		"Docker denies namespaces and a fresh /proc by default: start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, and run as an ordinary user or add `--cap-add SYS_ADMIN`"},
	{"run/.containerenv", "",
		"Podman masks parts of /proc by default: start the container with `--security-opt unmask=ALL`"},
	{"proc/sys/kernel/unprivileged_userns_clone", "0",
		"user namespaces are for root only: run `sudo sysctl kernel.unprivileged_userns_clone=1`"},
	{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
		"AppArmor restricts user namespaces, as on Ubuntu 24.04 and later: give this binary the profile that `cavesson doctor` prints, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"},
}

// denied adds to cause the remedy that fits the host whose root is given.
func denied(host fs.FS, cause error) error {
	remedy := "the fence needs Linux 5.12 or later with user namespaces: check the user.max_*_namespaces sysctls, and that no container, chroot or security module forbids them"
	for _, o := range obstacles {
		if text, err := fs.ReadFile(host, o.file); err == nil && strings.HasPrefix(string(text), o.begins) {
			remedy = o.remedy
			break
		}
	}
	return fmt.Errorf("%w (%w); %s", ErrDenied, cause, remedy)
}
