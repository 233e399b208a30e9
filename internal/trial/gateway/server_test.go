package gateway

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestPassesBytesBothWays(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.start()
		body := ` { "novel" : [1.0, "\u00e9"], "stream_options":{"include_usage":true},` + r.body(user("go"))[1:]
		_, got := r.post(body)
		_, _, want := r.script.Answer(r.path(), body)
		r.same([]string{body}, r.requests())
		r.same(want, got)
		after := r.fired(abi.HookAfterModel)[0].AfterModel
		r.same(&abi.Message{Role: abi.RoleAssistant, Text: "Looking.", ToolCalls: []abi.ToolCall{{ID: "call_1_1_1", Name: "bash", Arguments: `{"command":"ls"}`}}}, after.Reply)
		r.same(abi.FinishToolCalls, after.Finish)
		r.same(budget.Usage{ModelCalls: 1, InputTokens: wire.EstimateTokens(len(body)), OutputTokens: 8}, r.budget.Usage())
	})
}

func TestKeyGoesUpAndNeverDown(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			seen := fmt.Sprint(req.URL, req.Header)
			if !strings.Contains(seen, key) || strings.Contains(seen, token) || strings.Contains(seen, "private") {
				t.Errorf("the provider saw %s", seen)
			}
			r.same(r.format == wire.Anthropic, strings.Contains(seen, "some-beta"))
			w.Header().Set("Request-Id", "id "+key)
			w.Header().Set("Openai-Organization", "private")
			send(w, strings.ReplaceAll(r.played(w, req), "Look", key))
		}
		r.start()
		req := r.request(r.path()+"?private", r.body(user("go")))
		req.Header.Set("Openai-Project", "private")
		req.Header.Set("Anthropic-Beta", "some-beta")
		res, body := do(req)
		if seen := fmt.Sprint(res.Header, body); strings.Contains(seen, key) || strings.Contains(seen, "private") ||
			!strings.Contains(body, "[secret]") || res.Header.Get("Request-Id") != "id [secret]" {
			t.Errorf("the agent saw %s", seen)
		}
	})
}

func TestRefusalsSpendNothing(t *testing.T) {
	t.Parallel()
	ways(t, []bool{false}, func(t *testing.T, r *rig) {
		r.start()
		path, body := r.path(), r.body(user("go"))
		other := wire.Anthropic
		if r.format == other {
			other = wire.OpenAI
		}
		wrongToken, noToken, get, huge := r.request(path, body), r.request(path, body), r.request(path, body), r.request(path, "")
		r.format.Authorize(wrongToken.Header, token+"x")
		noToken.Header, get.Method = nil, http.MethodGet
		huge.Body = io.NopCloser(strings.NewReader(strings.Repeat(" ", maxRequest+1))) // sent without a Content-Length
		for req, want := range map[*http.Request]int{
			wrongToken: 401, noToken: 401, get: 404, huge: 413,
			r.request("/v1/files", body):                  404,
			r.request(path+"/../../files", body):          404,
			r.request(other.API().Path("m", false), body): 404,
			r.request(HookPath, ""):                       404,
			r.request(r.format.API().Path("n", false), strings.Replace(body, `"m"`, `"n"`, 1)): 404,
			r.request(adapter.HookPath, "{}"):                                                  404,
			r.request(adapter.MCPPath, "{}"):                                                   404,
			r.request(path, `{"twice":1,"twice":2,`+body[1:]):                                  400,
		} {
			if res, answer := do(req); res.StatusCode != want || gjson.Get(answer, "error.message").Str == "" {
				t.Errorf("%s: got %d %s, want %d", req.URL, res.StatusCode, answer, want)
			}
		}
		if len(r.requests()) > 0 || len(r.fired(abi.HookBeforeModel)) > 0 || r.cause() != nil {
			t.Errorf("sent %q, ended with %v", r.requests(), r.cause())
		}
		r.expect(200, user("go"))
		r.spentCalls(1, 0)
	})
}

func TestScriptTakesAnyModelInEveryFormat(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte("rules: []"), 0o644); err != nil {
		t.Fatal(err)
	}
	everyWay(t, func(_ *testing.T, r *rig) {
		r.config.Model = must(model.Resolve("scripted/"+path, "", nil))
		r.start()
		r.expect(200, user("go"))
		r.same("Done.", r.fired(abi.HookAfterModel)[0].AfterModel.Reply.Text)
		r.same(0, len(r.requests()))
	})
}

func TestParallelRequestsCannotPassTheBudget(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.limits.ModelCalls = 3
		r.start()
		var wg sync.WaitGroup
		for i := range 12 {
			wg.Go(func() { r.post(r.body([]abi.Message{user("go"), user("on")}[:1+i%2]...)) })
		}
		wg.Wait()
		r.same(3, len(r.requests()))
		r.spentCalls(3, 0)
		endedWith[error](r, budget.ErrCalls.Error())
	})
}

func TestTokensAreEstimatedIfNotReported(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.limits.Tokens = 10
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			send(w, strings.ReplaceAll(r.played(w, req), `"usage"`, `"other"`))
		}
		r.start()
		r.expect(200, user("go"))
		if u := r.budget.Usage(); u.InputTokens == 0 || u.OutputTokens == 0 || r.cause() != nil {
			t.Errorf("spent %+v, ended with %v", u, r.cause())
		}
		r.expect(403, user("go"))
		endedWith[error](r, budget.ErrTokens.Error())
	})
}

func TestNothingIsSentOnceTheEpisodeIsOver(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.decide = func(*abi.Event) *abi.Decision { return &abi.Decision{End: new("")} }
		r.start()
		if answer := r.expect(403, user("go")); strings.Contains(answer, "host") {
			t.Errorf("the agent was told %s", answer)
		}
		r.spentCalls(0, 0)
	})
}

// BenchmarkRequest compares a 100 KB request through the gateway with the same one sent straight to the provider.
func BenchmarkRequest(b *testing.B) {
	for _, f := range wire.Formats {
		r := &rig{t: b, format: f}
		messages := []abi.Message{user("go")}
		for i := range 40 {
			messages = append(messages, called(fmt.Sprint(i)), answered(fmt.Sprint(i), strings.Repeat("a line of some output\n", 100)))
		}
		body := r.body(messages...)
		answer := f.WriteReply(&wire.Request{}, &wire.Reply{Message: called("x")})
		r.provider = func(_ int, w http.ResponseWriter, _ *http.Request) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sent, r.paths, r.events = nil, nil, nil
			send(w, answer)
		}
		r.start()
		for _, way := range [][2]string{{"gateway", r.url}, {"direct", r.cfg.Model.Origin()}} {
			b.Run(f.API().Name+"/"+way[0], func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				for r.url = way[1]; b.Loop(); {
					r.post(body)
				}
			})
		}
	}
}
