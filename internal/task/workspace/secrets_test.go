//go:build unix

package workspace

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

func TestSecretsLeaveTheChangeSetUnlessTheTaskHoldsThem(t *testing.T) {
	src := shell(t, tempDir(t), "echo in-a-file > own; touch in-a-name")
	base, err := Scan(src)
	must(t, err)
	for check, secrets := range map[string]secret.Set{
		`grep -q a.top-secret.b new; test -L link; test -f named-top-secret/file`:        nil,
		`grep -qF 'a ********** b' new; test ! -L link; test ! -e named-top-secret/file`: secret.Set{}.With("top-secret", "in-a-file", "in-a-name"),
	} {
		work, out, applied := tempDir(t), tempDir(t), tempDir(t)
		must(t, Copy(src, work, base))
		unknown, err := SecretsNotInTask(bg, work, base, secrets)
		must(t, err)
		shell(t, work, "echo a top-secret b > new; ln -s top-secret link; mkdir named-top-secret; touch named-top-secret/file; echo more >> own")
		_, err = Capture(bg, work, base, Options{FinalText: "top-secret", Secrets: unknown}, out)
		must(t, err)
		changes, err := Load(out)
		must(t, err)
		must(t, Copy(src, applied, base))
		must(t, changes.Apply(bg, applied))
		shell(t, applied, check+"; grep -q in-a-file own; test -f in-a-name")
		if secrets != nil {
			shell(t, out, "if grep -r top-secret .; then exit 1; fi; grep -q masked changes.json")
		}
	}
}
