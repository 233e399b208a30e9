package agent

import (
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func TestARunResumesOnAMinorRevisionAndRecordsBoth(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		earlier, now string
		want         string // empty if the run may not resume
	}{
		{"builtin:1.1", "builtin:1.1", "builtin:1.1"},
		{"builtin:1", "builtin:1.1", "builtin:1+builtin:1.1"},
		{"builtin:1+builtin:1.1", "builtin:1.1", "builtin:1+builtin:1.1"},
		{"builtin:1.1", "builtin:2", ""},
		{"builtin:1+builtin:1.1", "builtin:11", ""},
	} {
		got := ""
		if Builtin.ResumeIdentity(c.earlier) == Builtin.ResumeIdentity(c.now) {
			got = JoinIdentities(c.earlier, c.now)
		}
		if got != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.earlier, c.now, got, c.want)
		}
	}
}

// The digests are those of release 1.0.0, and stored runs resume only if they stay the same.
func TestEachKindKeepsItsDigest(t *testing.T) {
	t.Parallel()
	recipe := Agent{Name: "solution", Recipe: &Recipe{Argv: []string{"a"}}, Install: new(adapter.Install)}
	const recipeJSON = `{"Argv":["a"],"Format":"","Env":null,"Files":null,"Mounts":null}` + "\n"
	for want, a := range map[string]Agent{
		digest.Of("true"): Command("true"),
		digest.Of("solution", "", "false", "null\n"):   Solution("/any"),
		digest.Of("claude", "{}", "true", "null\n"):    {Name: "claude", Settings: "{}", Instructions: true, Install: new(adapter.Install)},
		digest.Of("solution", "", "false", recipeJSON): recipe,
	} {
		if got, err := a.Digest(); got != want || a.Identity(got) != want {
			t.Errorf("%+v: got %s, %v", a, got, err)
		}
	}
	if Solution("/any").SolutionDir() != "/any" || recipe.SolutionDir() != "" {
		t.Error("a solution is not told from a recipe of that name")
	}
}

func TestSettingsMayHaveAByteOrderMarkAndCRLF(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tree := files.Tree{"codex": []byte("\x7fELF"), "codex-code-mode-host": nil, "config.toml": []byte("\ufeffpersonality = 'none'\r\n")}
	if err := tree.Write(dir); err != nil {
		t.Fatal(err)
	}
	a, _, err := Find("codex", Options{Path: filepath.Join(dir, "codex"), Settings: filepath.Join(dir, "config.toml")})
	if err != nil || a.Settings != "personality = 'none'\n" {
		t.Errorf("got %q, %v", a.Settings, err)
	}
}
