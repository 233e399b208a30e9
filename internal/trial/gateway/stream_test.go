package gateway

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// holdBack makes the provider send a stream up to its first text, and the rest once release is closed.
func (r *rig) holdBack() (begun, release chan struct{}) {
	begun, release = make(chan struct{}), make(chan struct{})
	r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
		first, rest := afterText(r.played(w, req))
		send(w, first)
		close(begun)
		select {
		case <-release:
			send(w, rest)
		case <-req.Context().Done():
		}
	}
	return begun, release
}

// ask sends a request, and returns what hangs up on it.
func (r *rig) ask() (hangUp func()) {
	ctx, hangUp := context.WithCancel(context.Background())
	go func() {
		if res, err := client.Do(r.request(r.path(), r.body(user("go"))).WithContext(ctx)); err == nil {
			_ = res.Body.Close()
		}
	}()
	return hangUp
}

func TestUsageThatTheAgentDidNotAskForStaysBehind(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI, stream: true}
	r.start()
	_, answer := r.post(`{"model":"m","stream":true,"messages":[{"role":"user","content":"go"}]}`)
	r.same([]bool{true, false}, []bool{strings.Contains(r.requests()[0], "include_usage"), strings.Contains(answer, `"choices":[]`)})
}

func TestHangingUpIsCharged(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(_ *testing.T, r *rig) {
		begun, release := r.holdBack()
		finished := make(chan struct{})
		r.decide = func(e *abi.Event) *abi.Decision {
			if e.Hook == abi.HookAfterModel {
				close(finished)
			}
			return nil
		}
		r.start()
		hangUp := r.ask()
		<-begun
		hangUp()
		close(release)
		<-finished
		r.same(int64(8), r.budget.Usage().OutputTokens)
	})
}

func TestCloseChargesCallsUnderWay(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(t *testing.T, r *rig) {
		begun, _ := r.holdBack()
		r.start()
		defer r.ask()()
		<-begun
		r.Close()
		if u := r.budget.Usage(); u.ModelCalls != 1 || u.InputTokens == 0 || r.cause() != nil {
			t.Errorf("spent %+v, ended with %v", u, r.cause())
		}
	})
}

func TestAStreamThatBreaksIsAskedForAgainAndPaidFor(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(t *testing.T, r *rig) {
		r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
			answer := r.played(w, req)
			if try == 1 {
				answer, _ = afterText(strings.Replace(answer, "Look", "LookBroken", 1))
			}
			send(w, answer)
		}
		r.start()
		if answer := r.expect(200, user("go")); strings.Contains(answer, "Broken") {
			t.Errorf("the agent got some of the broken stream: %s", answer)
		}
		r.spentCalls(1, 1)
		r.same([]any{int64(8), true}, []any{r.budget.Usage().OutputTokens, r.budget.Paid().OutputTokens > 8})
	})
}

// afterText cuts a stream behind the event with the first of its text.
func afterText(stream string) (first, rest string) {
	at := strings.Index(stream, "Look")
	at += strings.Index(stream[at:], "\n\n") + 2
	return stream[:at], stream[at:]
}

// What a provider says before the first content does not commit the gateway to that try.
func TestAFailureAfterTheOpeningIsRetried(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(_ *testing.T, r *rig) {
		r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
			answer := r.played(w, req)
			opening, _, _ := strings.Cut(answer, "\n\n")
			if try == 1 && r.format != wire.Gemini { // Gemini's stream has no opening event
				answer = opening + "\n\n" + r.format.WriteStreamError(&wire.Fault{Status: 529})
			} else if try == 1 {
				answer = ""
			}
			send(w, answer)
		}
		r.start()
		r.expect(200, user("go"))
		r.spentCalls(1, 1)
	})
}

func TestARejectionInMidStreamIsNoOutage(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(t *testing.T, r *rig) {
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			first, _ := afterText(r.played(w, req))
			send(w, first+r.format.WriteStreamError(&wire.Fault{Status: 400, Message: "prompt is too long"}))
		}
		r.answered = true
		r.start()
		if answer := r.expect(400, user("go")); !strings.Contains(answer, "too long") {
			t.Errorf("the agent got %s", answer)
		}
		r.same([]any{nil, abi.ErrorKindTooLong}, []any{r.cause(), r.fired(abi.HookAfterModel)[0].AfterModel.Error.Kind})
		r.spentCalls(1, 0)
	})
}
