package gateway

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// awaited sends a request whose hook does not return until a keep-alive has arrived, and reads the stream as a client.
func (r *rig) awaited() (*wire.Reply, error) {
	heard := make(chan struct{})
	r.config.Retry = RetryPolicy{First: time.Millisecond, Down: 4 * time.Millisecond, Quiet: time.Millisecond}
	r.decide = func(*abi.Event) *abi.Decision { <-heard; return nil }
	r.start()
	body := r.body(user("go"))
	res := must(client.Do(r.request(r.path(), body)))
	defer func() { _ = res.Body.Close() }()
	events := bufio.NewReader(res.Body)
	r.same([]any{200, eventStream, r.format.API().KeepAlive()}, []any{res.StatusCode, res.Header.Get("Content-Type"), string(must(events.Peek(2)))})
	close(heard)
	stream := r.format.ReadStream(must(r.format.Parse(body)))
	for {
		event, err := wire.NextEvent(events)
		if errors.Is(err, io.EOF) {
			reply, whole := stream.Reply()
			r.same(true, whole)
			return reply, nil
		}
		if _, err := stream.Add(wire.EventData(string(must(event, err)))); err != nil {
			return nil, err
		}
	}
}

func TestSlowRepliesAreKeptOpen(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(_ *testing.T, r *rig) {
		r.failFirst(1, status(529, "")) // an open stream does not stop a retry
		r.same("Looking.", must(r.awaited()).Message.Text)
		r.spentCalls(1, 1)
	})
}

func TestWholeReplyBecomesTheOpenStream(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(_ *testing.T, r *rig) {
		r.provider = func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			send(w, r.format.WriteReply(&wire.Request{}, &wire.Reply{Message: abi.Message{Role: abi.RoleAssistant, Text: "Whole."}}))
		}
		r.same("Whole.", must(r.awaited()).Message.Text)
	})
}

func TestFailuresReachAnOpenStream(t *testing.T) {
	t.Parallel()
	for want, fail := range map[string]failure{
		"is too long":     status(400, "{\n\"error\":{\"message\":\"prompt is too long\"}}"),
		"junk":            status(400, "junk: prompt is too long"),
		"provider failed": status(401, ""),
	} {
		ways(t, []bool{true}, func(t *testing.T, r *rig) {
			r.answered = true
			r.failFirst(1, fail)
			if _, err := r.awaited(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
