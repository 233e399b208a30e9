package replylog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

func asking(output string) Request {
	return Request{Envelope: "m", Body: `{"n":1,"messages":[{"content":` + wire.Quote(output) + `}]}`}
}

// logOf returns the log that a later process opens, after each of the replies was paid for on the request.
func logOf(t *testing.T, r Request, replies ...string) *Log {
	l := Open(filepath.Join(t.TempDir(), "new", "replies"))
	for _, body := range replies {
		l.Add(r, branch.Reply{Body: []byte(body)}, budget.Usage{OutputTokens: 5}.WithCost(7))
	}
	if got := taken(l, r); got != "" {
		t.Fatalf("the episode that paid for %q got it a second time", got)
	}
	return Open(l.path)
}

// taken returns all the replies that the log has left for a request.
func taken(l *Log, r Request) string {
	var bodies []string
	for reply, _ := l.Take(r); reply != nil; reply, _ = l.Take(r) {
		bodies = append(bodies, string(reply.Body))
	}
	return strings.Join(bodies, " ")
}

func TestEachReplyIsGivenOutOnceAndInOrder(t *testing.T) {
	l := logOf(t, asking("a"), "first", "\xffsecond")
	if got := taken(l, asking("a")); got != "first \xffsecond" {
		t.Errorf("got %q", got)
	}
	if want := (budget.Usage{ModelCalls: 2, OutputTokens: 10}).WithCost(14); l.Reused() != want || l.HasGrown() {
		t.Errorf("it has reused %+v", l.Reused())
	}
}

func TestAReplyIsOnlyForItsOwnRequest(t *testing.T) {
	paid := asking("3 passed in 0.52s\n\"x\" at 10:15:03 in /tmp/a1\n")
	for _, c := range []struct {
		request Request
		want    string
	}{
		{paid, "reply"},
		{asking("3 passed in 11.7s\n\"x\" at 11:00:41 in /tmp/a1\n"), "reply"},
		{asking("2 passed in 0.52s\n\"x\" at 10:15:03 in /tmp/a1\n"), ""},
		{asking("3 passed in 0.52s\n\"x\" at 10:15:03 in /tmp/b2\n"), ""},
		{Request{Envelope: "other", Body: paid.Body}, ""},
		{Request{Envelope: "m", Body: strings.Replace(paid.Body, `"n":1`, `"n":2`, 1)}, ""},
		{Request{Envelope: "m", Body: `{"unclosed\`}, ""},
	} {
		if got := taken(logOf(t, paid, "reply"), c.request); got != c.want {
			t.Errorf("%+v got %q", c.request, got)
		}
	}
}

func TestAReplyThatCameFromElsewhereIsUsedUp(t *testing.T) {
	l := logOf(t, asking("a"), "first", "second")
	l.Skip(asking("a"), &branch.Reply{Body: []byte("another episode's")})
	l.Skip(asking("a"), &branch.Reply{Body: []byte("first")})
	if got := taken(l, asking("a")); got != "second" {
		t.Errorf("got %q", got)
	}
}

func TestALineThatWasCutShortCostsOnlyItsReply(t *testing.T) {
	l := logOf(t, asking("a"), "first", "second")
	if err := os.Truncate(l.path, int64(l.size-5)); err != nil {
		t.Fatal(err)
	}
	Open(l.path).Add(asking("a"), branch.Reply{Body: []byte("third")}, budget.Usage{})
	if got := taken(Open(l.path), asking("a")); got != "first third" {
		t.Errorf("got %q", got)
	}
}
