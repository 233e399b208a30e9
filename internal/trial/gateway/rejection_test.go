package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func said(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }

func coded(code string) string { return fmt.Sprintf(`{"error":{"message":"no","code":%q}}`, code) }

// accountsAndSetUps are rejections that no episode is to blame for, with the next step that each should name.
var accountsAndSetUps = []struct {
	status     int
	body, step string
}{
	{400, `{"error":{"message":"The budget is spent: 10.2 of 10","type":"budget_exceeded","code":"400"}}`, "add credit"},
	{400, `{"error":{"message":"API key expired.","details":[{"reason":"API_KEY_INVALID"}]}}`, "_API_KEY"},
	{400, `[{"error":{"message":"User location is not supported for the API use.","status":"FAILED_PRECONDITION"}}]`, "400 User location"},
	{400, said(`"auto" tool choice requires --enable-auto-tool-choice`), "--enable-auto-tool-choice"},
	{400, said("Invalid model name passed in model=m"), "model's name"},
	{400, "<html><h1>400 Bad Request</h1></html>", "server's settings"},
	{400, said("anthropic-workspace-id is required"), "anthropic-workspace-id"},
	{400, said("Your credit balance is too low to go on."), "add credit"},
	{400, said("the context window feature is not on your plan"), "check the account"},
	{422, "junk", "junk"},
	{418, "", "418"},
	{413, "<html>Request Entity Too Large</html>", "413"},
	{413, "Payload Too Large", "413"},
	{413, said("no"), "413"},
	{413, said("Request body too large for m model. Max size: 8000 tokens."), "tier"},
	{401, "bad key " + key, "_API_KEY"},
	{403, said("your account was flagged"), "_API_KEY"},
	{402, "", "add credit"},
	{404, "", "model's name"},
	{307, "", "redirects"},
	{429, coded("insufficient_quota"), "add credit"},
	{429, coded("project_spend_limit_exceeded"), "add credit"},
	{429, `{"error":{"type":"rate_limit_error","message":"no","details":{"error_code":"enforced_spend_limit_reached"}}}`, "add credit"},
	{429, `{"error":{"message":"no","details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]},{"retryDelay":"9s"}]}}`, "add credit"},
	{429, said("Request too large for m on tokens per min (TPM): Limit 30000, Requested 31000."), "tier"},
	{413, said("Request too large for model m on tokens per minute (TPM)"), "tier"},
}

func TestARejectionThatIsNotUnderstoodIsAnError(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, way *rig) {
		for _, c := range accountsAndSetUps {
			for _, answered := range []bool{false, true} {
				r := &rig{t: t, format: way.format, stream: way.stream, answered: answered}
				r.failFirst(1, status(c.status, c.body))
				r.start()
				r.expect(502, user("go"))
				r.endedInError(!answered, c.step)
				r.spentCalls(0, 0)
				r.same(0, len(r.fired(abi.HookAfterModel)))
			}
		}
	})
}

func TestAnAccountThatRunsOutStopsTheRun(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.answered = true
		r.failFirst(1000, status(400, said("the owner says no")))
		r.start()
		r.expect(502, user("go"))
		r.endedInError(true, "the owner says no")
	})
}

func TestRejectionsThatAreTheEpisodesOwn(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, way *rig) {
		for _, c := range []struct {
			status int
			body   string
			kind   abi.ErrorKind
		}{
			{400, said("prompt is too long: 9 tokens > 8 maximum"), abi.ErrorKindTooLong},
			{400, said("This model's maximum context length is 8 tokens."), abi.ErrorKindTooLong},
			{400, said("The input token count (9) exceeds the maximum number of tokens allowed (8)."), abi.ErrorKindTooLong},
			{400, said("input length and `max_tokens` exceed context limit: 9 + 1 > 8"), abi.ErrorKindTooLong},
			{500, said("the request exceeds the available context size"), abi.ErrorKindTooLong},
			{400, coded("context_length_exceeded"), abi.ErrorKindTooLong},
			{413, `{"error":{"type":"request_too_large","message":"no"}}`, abi.ErrorKindTooLong},
			{403, said("m requires moderation. Your input was flagged for violence"), abi.ErrorKindInvalid},
			{403, coded("misalignment_policy_violation"), abi.ErrorKindInvalid},
			{400, coded("content_filter"), abi.ErrorKindInvalid},
			{400, coded("tool_use_failed"), abi.ErrorKindInvalid},
		} {
			r := &rig{t: t, format: way.format, stream: way.stream, answered: true}
			r.failFirst(1, status(c.status, c.body))
			r.start()
			r.same(c.body, r.expect(c.status, user("go")))
			r.same(c.kind, r.fired(abi.HookAfterModel)[0].AfterModel.Error.Kind)
			r.same(nil, r.cause())
			r.spentCalls(1, 0)
			r.Close()
			r.same(true, strings.Contains(r.Record().Failure, "rejected"))
		}
	})
}

func TestACutCallInTheHistoryIsNoOutage(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI}
	r.failFirst(1, status(500, said("Failed to parse tool call arguments as JSON: at 1")))
	r.start()
	r.expect(400, user("go"))
	r.same(nil, r.cause())
}

func TestAContextTooSmallForTheFirstRequestStopsTheRun(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.failOn("essay", status(400, coded("context_length_exceeded")))
		r.start()
		r.expect(502, user("essay"))
		r.endedInError(true, "larger context")

		_, _, err := r.Ask(&abi.ModelCall{Messages: []abi.Message{user("small")}}) // a small answer does not show that the context is large enough
		r.same(nil, err)
		r.expect(502, user("essay"))
	})
}

func TestAServerThatRefusesStreamsIsAskedForWholeReplies(t *testing.T) {
	t.Parallel()
	ways(t, []bool{true}, func(t *testing.T, r *rig) {
		r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
			if strings.Contains(req.URL.Path+r.requests()[try-1], "stream") {
				status(400, said("Your organization must be verified to stream this model."))(w)
			} else {
				r.play(w, req)
			}
		}
		r.start()
		if answer := r.expect(200, user("go")); !strings.Contains(answer, "data: ") {
			t.Errorf("the agent got no stream: %s", answer)
		}
		reply, _, err := r.Ask(&abi.ModelCall{Messages: []abi.Message{user("go")}})
		r.same([]any{true, nil, 3}, []any{reply != nil, err, len(r.requests())})
	})
}

func TestASideCallMovesToResponses(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI}
	r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
		if wire.At(req.URL.Path) == wire.OpenAI {
			status(404, said("This model is only supported in v1/responses."))(w)
		} else {
			r.play(w, req)
		}
	}
	r.start()
	reply, _, err := r.Ask(&abi.ModelCall{Messages: []abi.Message{user("go")}})
	r.same([]any{true, nil}, []any{reply != nil, err})
	r.spentCalls(1, 0)
}

func TestAnEditIsBlamedOnlyIfTheRequestIsAcceptedWithoutIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// rejects gets each request's number, and whether the request holds the harness's edit.
		rejects func(try int, edited bool) bool
		status  int
	}{
		"the edit is at fault":      {func(_ int, edited bool) bool { return edited }, 400},
		"the account is at fault":   {func(int, bool) bool { return true }, 502},
		"the rejection passes":      {func(try int, _ bool) bool { return try == 1 }, 200},
		"the account fails by fits": {func(try int, _ bool) bool { return try != 2 }, 502},
	} {
		for place, edit := range map[string]func(*rig){
			"system": func(r *rig) { r.same(nil, r.Steer(&abi.StartDecision{AppendSystem: "EDIT"})) },
			"history": func(r *rig) {
				r.decide = func(*abi.Event) *abi.Decision {
					return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: []abi.Message{user("EDIT")}}}
				}
			},
		} {
			t.Run(name+"/"+place, func(t *testing.T) {
				everyWay(t, func(_ *testing.T, r *rig) {
					r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
						if c.rejects(try, strings.Contains(r.requests()[try-1], "EDIT")) {
							status(400, said("unheard of"))(w)
						} else {
							r.play(w, req)
						}
					}
					r.start()
					edit(r)
					r.expect(c.status, user("go"))
					r.same(c.status == 502, r.cause() != nil)
					if c.status == 400 { // the control is paid for, and is no part of the episode
						r.same([]bool{true, true}, []bool{r.budget.Usage().Tokens() == 0, r.budget.Paid().Tokens() > 0})
					}
				})
			})
		}
	}
}

func TestAnEffortThatAnUnknownModelRefusesIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, refuses := range []bool{true, false} {
		everyWay(t, func(_ *testing.T, r *rig) {
			r.failFirst(1, status(400, said("for no good reason")))
			if refuses {
				r.failOn("high", status(400, said("m does not support thinking")))
			}
			r.start()
			r.same(nil, r.Steer(&abi.StartDecision{AppendSystem: "EDIT", Params: &abi.ModelParams{Effort: abi.EffortHigh}}))
			r.expect(200, user("go"))
			sent := len(r.requests())
			r.expect(200, user("go"), user("on"))
			next := r.requests()[sent:]
			r.same([]any{1, true, !refuses}, []any{len(next), strings.Contains(next[0], "EDIT"), strings.Contains(strings.ToLower(next[0]), "high")})
		})
	}
}

func TestAnAliasThatIsSetUpWronglyIsNotTheHarnesssFault(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.answered = true
		r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
			if strings.Contains(req.URL.Path+r.requests()[try-1], "large") {
				status(400, said("no such deployment"))(w)
			} else {
				r.play(w, req)
			}
		}
		r.start()
		r.same(nil, r.Steer(&abi.StartDecision{AppendSystem: "EDIT", Params: &abi.ModelParams{Model: "big"}}))
		r.expect(502, user("go"))
		r.endedInError(true, "no such deployment")
	})
}

func TestASideCallIsBlamedOnlyIfATinyOneIsAccepted(t *testing.T) {
	t.Parallel()
	for rejected, own := range map[string]bool{"odd": true, "": false} {
		ways(t, []bool{true}, func(t *testing.T, r *rig) {
			r.failOn(rejected, status(400, said("unheard of")))
			r.start()
			_, failure, err := r.Ask(&abi.ModelCall{Messages: []abi.Message{user("odd")}})
			if (failure != nil) != own || errors.As(err, new(*Outage)) == own {
				t.Errorf("got %v and %v", failure, err)
			}
		})
	}
}

func TestAReportedCostWins(t *testing.T) {
	t.Parallel()
	for _, stream := range []bool{false, true} {
		r := &rig{t: t, format: wire.OpenAI, stream: stream}
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			send(w, strings.Replace(r.played(w, req), `"usage":{`, `"usage":{"cost":0.25,"is_byok":false,`, 1))
		}
		r.start()
		r.expect(200, user("go"))
		cost, known := r.budget.Usage().Cost()
		r.same([]any{budget.Dollar / 4, true}, []any{cost, known})
	}
}
