package gateway

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

type failure func(http.ResponseWriter)

func status(code int, body string) failure {
	return func(w http.ResponseWriter) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		send(w, body)
	}
}

func (r *rig) failFirst(tries int, fail failure) {
	r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
		if try <= tries {
			fail(w)
		} else {
			r.play(w, req)
		}
	}
}

// failOn has the provider fail on each request that holds text.
func (r *rig) failOn(text string, fail failure) {
	r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
		if strings.Contains(strings.ToLower(r.requests()[try-1]), text) {
			fail(w)
		} else {
			r.play(w, req)
		}
	}
}

// endedInError checks for an outage that holds text, and that stops the run if total.
func (r *rig) endedInError(total bool, text string) {
	r.t.Helper()
	endedWith[*Outage](r, text)
	if o, ok := errors.AsType[*Outage](r.cause()); ok && o.Total != total {
		r.t.Errorf("%v: Total is %v", o, o.Total)
	}
}

func TestPassingFailuresAreRetried(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]failure{
		"408": status(408, ""), "409": status(409, ""), "429": status(429, ""), "500": status(500, "<html>"), "529": status(529, ""),
		"in flight": status(402, `{"error":{"code":402,"metadata":{"reason":"in_flight_budget_exhausted"}}}`),
		"upstream":  status(200, `{"choices":[{"finish_reason":"error","error":{"code":502,"message":"upstream"},"message":{"content":""}}]}`),
		"empty":     status(200, ""), "cut": status(200, `{"choices":[`), "no reply": status(200, "{}"),
		"bad event":   status(200, ": ping\n\ndata: {oops\n\n"),
		"error event": status(200, `data: {"type":"error","error":{"type":"overloaded_error"}}`+"\n\n"),
		"hang-up":     func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(t *testing.T, r *rig) {
				r.limits.ModelCalls = 1
				r.failFirst(2, fail)
				r.start()
				if answer := r.expect(200, user("go")); strings.Contains(answer, "ping") {
					t.Errorf("a failed try reached the agent: %s", answer)
				}
				r.spentCalls(1, 2)
				r.same(1, len(r.fired(abi.HookAfterModel)))
			})
		})
	}
}

// emptyReplies are well formed, and hold no content and no tokens. The second of each pair is a stream.
var emptyReplies = map[wire.Format]map[bool]string{
	wire.OpenAI: {
		false: `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":""}}]}`,
		true:  events(`{"choices":[{"finish_reason":"stop","delta":{}}]}`, "[DONE]"),
	},
	wire.Responses: {
		false: `{"status":"completed","output":[]}`,
		true:  events(`{"type":"response.completed","response":{"status":"completed","output":[]}}`),
	},
	wire.Anthropic: {
		false: `{"content":[],"stop_reason":"end_turn","usage":{"output_tokens":0}}`,
		true:  events(`{"type":"message_start","message":{}}`, `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`),
	},
	wire.Gemini: {
		false: `{"candidates":[{"finishReason":"STOP","content":{"role":"model"}}]}`,
		true:  events(`{"candidates":[{"finishReason":"STOP","content":{"role":"model"}}]}`),
	},
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestFailuresInsideAWellFormedReplyAreRetried(t *testing.T) {
	t.Parallel()
	finishes := regexp.MustCompile(`"(finish_reason|stop_reason|finishReason)":"\w+"`)
	for _, reason := range []string{"abort", "network_error", "insufficient_system_resource", "PUP_LIMITED_DISABLED", "never_heard_of", "nothing at all"} {
		t.Run(reason, func(t *testing.T) {
			everyWay(t, func(_ *testing.T, r *rig) {
				r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
					answer := r.played(w, req)
					switch {
					case try > 1:
					case reason == "nothing at all":
						answer = emptyReplies[r.format][r.stream]
					case r.format == wire.Responses:
						answer = strings.ReplaceAll(answer, `"status":"completed"`, `"status":"incomplete","incomplete_details":{"reason":"`+reason+`"}`)
					default:
						answer = finishes.ReplaceAllString(answer, `"$1":"`+reason+`"`)
					}
					send(w, answer)
				}
				r.start()
				r.expect(200, user("go"))
				r.spentCalls(1, 1)
				r.same(abi.FinishToolCalls, r.fired(abi.HookAfterModel)[0].AfterModel.Finish)
			})
		})
	}
}

func TestAnOutageIsWaitedOutOnceTheModelHasAnswered(t *testing.T) {
	t.Parallel()
	for _, code := range []int{503, 529, 500} {
		for _, answered := range []bool{true, false} {
			everyWay(t, func(t *testing.T, r *rig) {
				var notes []string
				outages := &Outages{Note: func(line string) { notes = append(notes, line) }}
				r.answered, r.config.Retry = answered, RetryPolicy{First: time.Millisecond, Down: 2 * time.Millisecond, Outages: outages}
				r.failFirst(12, status(code, "down "+key))
				r.start()
				if !answered {
					r.expect(502, user("go"))
					r.endedInError(true, "down [secret]")
					r.spentCalls(0, minTries-1)
					return
				}
				r.expect(200, user("go"))
				r.same([]int{1, 1}, []int{r.budget.Usage().ModelCalls, len(r.fired(abi.HookAfterModel))})
				if len(notes) != 2 || !strings.Contains(notes[0], "down [secret]") || !strings.Contains(notes[1], "again") {
					t.Errorf("the user was told %q", notes)
				}
				if outages.Waited() == 0 || r.budget.Paused() < outages.Waited() {
					t.Errorf("waited %v, of which %v were off the clock", outages.Waited(), r.budget.Paused())
				}
			})
		}
	}
}

func TestAnOutageThatOutlastsTheWait(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.answered = true
		r.failFirst(1000, status(529, "overloaded"))
		r.start()
		r.expect(502, user("go"))
		r.endedInError(true, "--max-outage")
	})
}

func TestAFailureOnOneRequestIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.answered, r.config.Retry = true, RetryPolicy{First: time.Millisecond, Down: time.Millisecond}
		r.failOn("poison", status(500, "internal"))
		r.start()
		r.expect(502, user("poison"))
		r.endedInError(false, "though it answers others")
		r.same([]bool{true, true}, []bool{r.budget.Usage().Tokens() == 0, r.budget.Paid().Tokens() > 0})
	})
}

func TestAWaitThatTheProviderAsksForIsKept(t *testing.T) {
	t.Parallel()
	for _, fail := range []failure{
		func(w http.ResponseWriter) { w.Header().Set("Retry-After", "3600"); w.WriteHeader(429) },
		status(429, `{"error":{"details":[{"@type":"QuotaFailure"},{"@type":"RetryInfo","retryDelay":"3600.5s"}]}}`),
	} {
		everyWay(t, func(_ *testing.T, r *rig) {
			r.failFirst(1, fail) // so a second try would succeed
			r.start()
			r.expect(502, user("go"))
			r.endedInError(true, "rate limit")
		})
	}
}

func TestPatience(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ allowed, asked, least, most time.Duration }{
		{15 * time.Second, 0, 15 * time.Second, 15 * time.Second},
		{15 * time.Second, 20 * time.Second, 40 * time.Second, 42 * time.Second},
		{DefaultOutage, 0, 30 * time.Minute, 30 * time.Minute},
		{DefaultOutage, time.Minute, 30 * time.Minute, 32 * time.Minute},
	} {
		p := retryState{policy: RetryPolicy{}.withDefaults(), tries: 1}
		for wait, ok := p.nextWait(c.allowed, c.asked); ok; wait, ok = p.nextWait(c.allowed, c.asked) {
			p.tries, p.lost = p.tries+1, p.lost+wait
			if wait < c.asked {
				t.Errorf("%+v: waits only %v", c, wait)
			}
		}
		if p.lost < c.least || p.lost > c.most || p.tries > 250 {
			t.Errorf("%+v: waits %v in %d tries", c, p.lost, p.tries)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0).UTC()
	for _, c := range []struct {
		after, ms string
		want      time.Duration
	}{
		{"", "", 0}, {"2", "", 2 * time.Second}, {"2", "1500", 1500 * time.Millisecond}, {"-1", "NaN", 0}, {"1e300", "", 24 * time.Hour},
		{now.Add(time.Minute).Format(http.TimeFormat), "", time.Minute}, {now.Add(-time.Minute).Format(http.TimeFormat), "", 0},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.after}, "Retry-After-Ms": {c.ms}}, now); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
