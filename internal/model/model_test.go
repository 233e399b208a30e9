package model

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func env(pairs ...string) func(string) string {
	m := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		m[pairs[i]] = pairs[i+1]
	}
	return func(name string) string { return m[name] }
}

// Resolve sends nothing, so these addresses are only compared.
func TestEndpoints(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ ref, flag, variable, want string }{
		{"openai/a/b", "", "", "https://api.openai.com/v1/responses"},
		{"openai/a/b", "https://eu.api.openai.com/v1", "", "https://eu.api.openai.com/v1/responses"},
		{"openai/a/b", "https://api.openai.com.example/v1", "", "https://api.openai.com.example/v1/chat/completions"},
		{"anthropic/a/b", "", "", "https://api.anthropic.com/v1/messages"},
		{"openai/a/b", "", "http://localhost:1/v1/", "http://localhost:1/v1/chat/completions"},
		{"anthropic/a/b", "http://localhost:2", "http://localhost:1", "http://localhost:2/v1/messages"},
		{"openai/a/b", "http://localhost:2/x?v=1", "", "http://localhost:2/x/chat/completions?v=1"},
	} {
		m, err := Resolve(c.ref, c.flag, env("OPENAI_API_KEY", "x", "ANTHROPIC_API_KEY", "x", "OPENAI_BASE_URL", c.variable, "ANTHROPIC_BASE_URL", c.variable))
		if err != nil || m.endpoint(Call{Format: m.format}) != c.want || m.Name != "a/b" {
			t.Errorf("%+v: got %+v, %v", c, m, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ ref, base, key, want string }{
		{"gpt", "", "x", "write openai/NAME"},
		{"antropic/c", "", "x", `did you mean "anthropic/c"`},
		{"openai/", "", "x", "no name"},
		{"openai/m", "", " ", "set OPENAI_API_KEY (for a local server, any value will do)"},
		{"openai/m", "", "hush\nhush", "line break"},
		{"openai/m", "localhost:80", "x", "http or https"},
		{"openai/m", "http://me:hush@localhost", "x", "password"},
		{"scripted/absent.yaml", "", "", "absent.yaml"},
	} {
		_, err := Resolve(c.ref, c.base, env("OPENAI_API_KEY", c.key))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestKeyStaysInside(t *testing.T) {
	t.Parallel()
	for key, secret := range map[string]bool{"sk-made-up-1": true, "madeupmadeupmadeup": true, "x": false, "anything": false} {
		m, err := Resolve("anthropic/m", "http://localhost:1", env("ANTHROPIC_API_KEY", key))
		if err != nil {
			t.Fatal(err)
		}
		if got := len(m.Secrets()) == 1; got != secret || secret && strings.Contains(fmt.Sprintf("%+v", m), key) {
			t.Errorf("%q: secrets %q, printed as %+v", key, m.Secrets(), m)
		}
		if diff := cmp.Diff([]string{"ANTHROPIC_BASE_URL=http://g", "ANTHROPIC_API_KEY=t"}, m.AgentEnv("http://g", "t")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestScripted(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte("\xef\xbb\xbfrules: []\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	m, err := Resolve("scripted/"+path, "", env())
	if err != nil || m.Name != "scripted" || !m.Scripted || m.Digest == "" || m.Format() != "openai" || m.script == nil {
		t.Fatalf("got %+v, %v", m, err)
	}
	want := []string{
		"OPENAI_BASE_URL=http://g/v1", "OPENAI_API_KEY=t", "ANTHROPIC_BASE_URL=http://g", "ANTHROPIC_API_KEY=t",
		"GOOGLE_GEMINI_BASE_URL=http://g", "GEMINI_API_KEY=t",
	}
	if diff := cmp.Diff(want, m.AgentEnv("http://g", "t")); diff != "" {
		t.Error(diff)
	}
}
