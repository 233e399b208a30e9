package probe

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

const appArmorRule = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"

const appArmorCommands = `sudo tee /etc/apparmor.d/%[1]s <<'EOF'
abi <abi/4.0>,
profile %[1]s "%[2]s" flags=(unconfined) {
  userns,
}
EOF
sudo apparmor_parser -r /etc/apparmor.d/%[1]s`

// special matches what AppArmor would read as a pattern, or as the name's end.
var special = regexp.MustCompile(`[\\"*?\[\]{}^@\x00-\x1f]`)

// appArmorRemedy returns commands that let binary use user namespaces, or ""
// if AppArmor does not restrict them on the host whose root is given.
func appArmorRemedy(host fs.FS, binary string) string {
	if rule, _ := fs.ReadFile(host, appArmorRule); !strings.HasPrefix(string(rule), "1") {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(binary); err == nil {
		binary = resolved
	}
	profile := "cavesson"
	if filepath.Base(binary) == "bwrap" {
		profile = "cavesson-bwrap"
	}
	return fmt.Sprintf(appArmorCommands, profile, special.ReplaceAllStringFunc(binary, func(s string) string { return fmt.Sprintf(`\%03o`, s[0]) }))
}
