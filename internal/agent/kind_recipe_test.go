package agent

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
)

func recipe(t *testing.T, name, text string) (Agent, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	a, _, err := Find(path, Options{})
	return a, err
}

func TestRecipe(t *testing.T) {
	a, err := recipe(t, "Mine.YML", "\ufeffargv: ['{{mounts}}/self', '{{model}}']\r\nenv: {Key: '{{token}}', N: 1}\r\nfiles: {.a/b: '{{gateway}}'}\r\nmounts: {self: Mine.YML}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	m, _ := model.Resolve("openai/{{token}}", "", func(name string) string { return map[string]string{"OPENAI_API_KEY": "x"}[name] })
	command, files := a.Launch(m, adapter.Setup{Task: "-task", Token: "T"})
	input, _ := io.ReadAll(command.Stdin)
	if diff := cmp.Diff(
		[]any{"Mine", []string{"/run/cavesson/agent/self", "{{token}}"}, "-task", adapter.GatewayURL, "/run/cavesson/agent/self"},
		[]any{a.Name, command.Args, string(input), files["/home/agent/.a/b"], a.Mounts()[0].Target},
	); diff != "" {
		t.Error(diff)
	}
	for _, want := range []string{"Key=T", "N=1", "OPENAI_API_KEY=T"} {
		if !slices.Contains(command.Env, want) {
			t.Errorf("%s is not in %q", want, command.Env)
		}
	}
}

func TestBadRecipes(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "argv is missing",
		"argv: private":                      "line 1: it cannot be read",
		"argv: [a]\nmount: {}":               "line 2: field mount not found",
		"argv: [{{model}}]":                  "needs quotes",
		"argv: [a]\n---\nargv: [b]":          "one agent to a file",
		"argv: [a]\nformat: chat":            `unknown format "chat"`,
		"argv: ['{{other}}']":                "unknown {{other}}",
		"argv: ['{{token}}']":                "put it under env",
		"argv: [a]\nfiles: {a: '{{token}}'}": "put it under env",
		"argv: [a]\nfiles: {../a: b}":        "below the home",
		"argv: [a]\nenv: {'A=B': private}":   "no variable's name",
		"argv: [a]\nmounts: {../a: /usr}":    "plain name",
		"argv: [a]\nmounts: {a: missing}":    "does not exist",
	} {
		if _, err := recipe(t, "a.yaml", text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := recipe(t, "claude.yaml", "argv: [a]"); err == nil || !strings.Contains(err.Error(), "is taken") {
		t.Errorf("got %v", err)
	}
}
