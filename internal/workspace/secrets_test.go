//go:build unix

package workspace

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/secret"
)

func TestSecretsLeaveOnlyWhatTheAgentWrote(t *testing.T) {
	src := shell(t, tempDir(t), "echo top-secret > own; touch own-top-secret")
	base, err := Scan(src)
	must(t, err)
	for check, secrets := range map[string]secret.Set{
		`grep -q a.top-secret.b new; test -L link; test -f named-top-secret/file`:        nil,
		`grep -qF 'a ********** b' new; test ! -L link; test ! -e named-top-secret/file`: secret.Set{}.With("top-secret"),
	} {
		work, out, applied := tempDir(t), tempDir(t), tempDir(t)
		must(t, Copy(src, work, base))
		shell(t, work, "echo a top-secret b > new; ln -s top-secret link; mkdir named-top-secret; touch named-top-secret/file")
		_, err := Capture(work, base, "top-secret", secrets, out)
		must(t, err)
		changes, err := Load(out)
		must(t, err)
		must(t, Copy(src, applied, base))
		must(t, changes.Apply(applied))
		shell(t, applied, check+"; grep -q top-secret own; test -f own-top-secret")
		if secrets != nil {
			shell(t, out, "if grep -r top-secret .; then exit 1; fi")
		}
	}
}
