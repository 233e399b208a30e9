package replycache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// ask claims one request, and answers it with fresh if the cache has no reply. It returns the reply's body.
func ask(t *testing.T, e *Episode, fresh string) string {
	t.Helper()
	reply, done, err := e.Claim(t.Context(), "request")
	if err != nil {
		t.Fatal(err)
	}
	if reply == nil {
		reply = &Reply{Body: []byte(fresh)}
		done(reply)
	}
	return string(reply.Body)
}

func TestOnlyTheSameRequestInTheSameScopeIsShared(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ask(t, New(dir).Episode("task"), "first")
	second := New(dir).Episode("task")
	if got := ask(t, second, "fresh"); got != "first" {
		t.Errorf("another episode got %q", got)
	}
	if got := ask(t, second, "fresh"); got != "fresh" {
		t.Errorf("a repeated request got %q", got)
	}
	if got := ask(t, New(dir).Episode("other task"), "fresh"); got != "fresh" {
		t.Errorf("another scope got %q", got)
	}
}

func TestAReplyWithoutItsChecksumIsFetchedAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ask(t, New(dir).Episode("task"), "first")
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*")) // the pattern is valid, and the reply sorts before its lock file
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(paths[0], data[:len(data)-8], 0o644); err != nil {
		t.Fatal(err)
	}
	if got := ask(t, New(dir).Episode("task"), "fresh"); got != "fresh" {
		t.Errorf("got %q", got)
	}
}

func TestAClaimHoldsOthersBackUntilItIsDone(t *testing.T) {
	t.Parallel()
	cache := New(t.TempDir())
	_, done, err := cache.Episode("task").Claim(t.Context(), "request")
	if err != nil {
		t.Fatal(err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := cache.Episode("task").Claim(cancelled, "request"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait returned %v", err)
	}
	go done(&Reply{Body: []byte("first")})
	if got := ask(t, cache.Episode("task"), "fresh"); got != "first" {
		t.Errorf("the waiting episode got %q", got)
	}
}
