package secret

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestKnownSecrets(t *testing.T) {
	s := Set{}.With("short", "inner-secret", "an inner-secret/\"too\"")
	for text, want := range map[string]string{
		"short inner-secret":             "short [secret]",
		`an inner-secret/"too"`:          "[secret]",
		`"an inner-secret/\"too\""`:      `"[secret]"`,
		"/an%20inner-secret/%22too%22":   "/[secret]",
		"?k=an+inner-secret%2F%22too%22": "?k=[secret]",
	} {
		if got := s.Text(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAStreamIsScrubbedWhereverItIsParted(t *testing.T) {
	s, r := Set{}.With("secret-secrets", "other-value"), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"secret-secrets", "other-value", "secret-", "s", "other", " "}
	for range 2000 {
		var text string
		for range r.IntN(8) {
			text += pieces[r.IntN(len(pieces))]
		}
		var log, file strings.Builder
		w, f := s.Writer(&log), s.FileWriter(&file)
		for rest := text; rest != ""; {
			n := 1 + r.IntN(min(len(rest), 9))
			_, _ = w.Write([]byte(rest[:n]))
			_, _ = f.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		_, _ = w.Close(), f.Close()
		if got := log.String(); s.Text(got) != got || strings.Contains(got, Mask) != (s.Text(text) != text) || s.Text(text) == text && got != text {
			t.Fatalf("%q gave %q", text, got)
		}
		if got := file.String(); len(got) != len(text) || s.Text(got) != got {
			t.Fatalf("%q gave the file %q", text, got)
		}
	}
}

func TestRedact(t *testing.T) {
	t.Setenv("HOME", "/home/me/")
	random := strings.Repeat("aB3", 12)
	for text, want := range map[string]string{
		"key=sk-proj-" + random + ".":          "key=[secret].",
		"ghp_" + random:                        "[secret]",
		"(github_pat_" + random + ")":          "([secret])",
		"Authorization: Bearer " + random:      "Authorization: Bearer [secret]",
		`{"refresh_token": "` + random + `"}`:  `{"refresh_token": "[secret]"}`,
		`{\"refreshToken\":\"` + random + `\"`: `{\"refreshToken\":\"[secret]\"`,
		"/home/me/a:/home/me:/home/me.":        "~/a:~:~.",
	} {
		if got := (Set{}).Redact(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
	const innocent = "the task-with-a-very-long-name-indeed, a bearer of news, /home/mel and /srv/home/me"
	if got := (Set{}).Redact(innocent); got != innocent {
		t.Errorf("got %q", got)
	}
}
