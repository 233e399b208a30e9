package gateway

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// stalls are the ways in which a provider leaves a request unanswered. Each returns once the gateway has hung up.
var stalls = map[string]func(r *rig, w http.ResponseWriter, req *http.Request){
	"before the headers": func(_ *rig, _ http.ResponseWriter, req *http.Request) { <-req.Context().Done() },
	"in the reply": func(r *rig, w http.ResponseWriter, req *http.Request) {
		answer := r.played(w, req)
		send(w, answer[:len(answer)/2])
		<-req.Context().Done()
	},
	"behind keep-alives": func(_ *rig, w http.ResponseWriter, req *http.Request) {
		for req.Context().Err() == nil {
			send(w, "\n")
			time.Sleep(5 * time.Millisecond)
		}
	},
}

func TestAStalledRequestIsAskedAgain(t *testing.T) {
	t.Parallel()
	for name, stall := range stalls {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(t *testing.T, r *rig) {
				r.config.Retry = RetryPolicy{First: time.Millisecond, Silent: 5 * time.Millisecond}
				r.answered = true
				r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
					if try == 1 {
						stall(r, w, req)
					} else {
						r.play(w, req)
					}
				}
				r.start()
				r.expect(200, user("go"))
				if u := r.budget.Usage(); u.ModelCalls != 1 || u.Retries == 0 || r.budget.Paused() < 10*time.Millisecond {
					t.Errorf("spent %+v, with %v off the clock", u, r.budget.Paused())
				}
			})
		})
	}
}

func TestARequestThatAlwaysStallsIsAnError(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.config.Retry = RetryPolicy{First: time.Millisecond, Down: time.Millisecond, Silent: time.Millisecond}
		r.provider = func(_ int, _ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
		r.start()
		r.expect(502, user("go"))
		r.endedInError(true, "no answer for")
	})
}

// A harness can ask for a slow reply, and that must not turn its zero into an error.
func TestAReplyThatComesTooLateIsTheEpisodesOwnTime(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.limits.Time = 100 * time.Millisecond
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			for r.budget.Left().TimeMS > 0 {
				time.Sleep(5 * time.Millisecond)
			}
			r.play(w, req)
		}
		r.start()
		r.post(r.body(user("go")))
		<-r.ctx.Done()
		r.same([]any{true, 0}, []any{errors.Is(context.Cause(r.ctx), budget.ErrTime), r.budget.Usage().Retries})
	})
}

func TestAnAgentThatGivesUpWaiting(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ failsFirst, down, ourFailure bool }{
		"on a slow reply":  {},
		"on a dead server": {down: true, ourFailure: true},
		"during an outage": {failsFirst: true, ourFailure: true},
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(_ *testing.T, r *rig) {
				r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
					switch {
					case c.failsFirst && try == 1:
						w.WriteHeader(529)
					case strings.Contains(r.requests()[try-1], "essay"):
						r.budget.Stop() // as when the agent exits
						<-req.Context().Done()
					case c.down:
						panic(http.ErrAbortHandler)
					default:
						r.play(w, req)
					}
				}
				r.start()
				r.post(r.body(user("essay")))
				r.Close()
				r.same(c.ourFailure, errors.As(r.CheckAbandoned(t.Context()), new(*Outage)))
			})
		})
	}
}

func TestAnAgentThatAsksAgainInAnOutageSpendsOneCall(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		var down atomic.Bool
		down.Store(true)
		failed := make(chan struct{}, 1)
		r.answered, r.limits.ModelCalls, r.config.Retry = true, 1, RetryPolicy{First: time.Hour, Down: time.Hour}
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				failed <- struct{}{}
			} else {
				r.play(w, req)
			}
		}
		r.start()
		for range 3 {
			hangUp := r.ask()
			<-failed
			hangUp()
			for r.budget.Usage().ModelCalls > 0 {
				time.Sleep(time.Millisecond)
			}
		}
		r.same(true, r.CheckAbandoned(context.Background()) != nil)
		down.Store(false)
		r.expect(200, user("go"))
		r.Close()
		r.same([]any{nil, nil}, []any{r.cause(), r.CheckAbandoned(context.Background())})
	})
}

func TestAnEpisodeThatEndsDuringAWaitIsChargedNothing(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.answered, r.config.Retry = true, RetryPolicy{First: time.Hour, Down: time.Hour}
		r.failFirst(1, status(503, ""))
		r.start()
		defer r.ask()()
		for r.budget.Paused() == 0 {
			time.Sleep(time.Millisecond)
		}
		r.Close()
		r.same(budget.Usage{}, r.budget.Paid())
	})
}

func TestTheLastTryOutlastsLongThinkingAtTheEndOfAnEpisode(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI, limits: budget.Limits{Time: time.Second}, config: Config{Retry: RetryPolicy{Quiet: time.Hour}}}
	r.start()
	c := &call{model: r.cfg.Model}
	c.Stream = true
	r.same([]time.Duration{30 * time.Second, time.Minute, 10 * time.Minute},
		[]time.Duration{r.deadlinesFor(c, 0).nextPart, r.deadlinesFor(c, 1).nextPart, r.deadlinesFor(c, 2).nextPart})
}
