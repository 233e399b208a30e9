//go:build tools

package run

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// lacking returns the first of the names for which a shell line fails on the host's system folders.
func lacking(t *testing.T, line string, names ...string) string {
	i := slices.IndexFunc(names, func(name string) bool {
		cmd := exec.Command("/bin/sh", "-c", line+name)
		cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
		return cmd.Run() != nil
	})
	if i < 0 {
		t.Fatalf("this test needs a machine that lacks one of %q", names)
	}
	return names[i]
}

func TestAToolThatIsMissingInSilenceIsNoZero(t *testing.T) {
	t.Parallel()
	module, program := lacking(t, "python3 -c import\\ ", "pytest", "pandas", "scipy"), lacking(t, "command -v ", "php", "ruby", "javac")
	const ifSo = " >/dev/null 2>&1; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
	r := newRig(t, runfolder.Bare)
	r.task("module", "Work.", "if python3 -m "+module+ifSo)
	r.task("program", "Work.", "#!/bin/sh\nif "+program+" check"+ifSo)
	r.task("present", "Work.", "#!/bin/sh\nif python3 -m json.tool done"+ifSo)
	r.task("not-reached", "Work.", "#!/bin/bash\nif false; then "+program+" check; fi\nif false"+ifSo)
	r.run()
	r.expect(runfolder.Bare, "module", trial.Error, -1, "a missing program")
	r.expect(runfolder.Bare, "program", trial.Error, -1, "a missing program")
	r.expect(runfolder.Bare, "present", trial.Graded, 0, "")
	r.expect(runfolder.Bare, "not-reached", trial.Graded, 0, "")
}
