package modelcheck

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
)

const callsTheTool = `rules: [{replies: [{calls: [{name: report, arguments: {word: marigold}}]}]}]`

func checkAt(t *testing.T, s *providertest.Server, ref string, timeout time.Duration) *Report {
	t.Helper()
	m, err := model.Resolve(ref, s.BaseURL(ref), providertest.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	return Run(t.Context(), m, timeout)
}

// expect looks for each text in the report's findings, its problem and its advice.
func expect(t *testing.T, r *Report, ok bool, texts ...string) {
	t.Helper()
	all := r.Problem + "; " + r.Advice
	for _, f := range r.Findings {
		all += fmt.Sprintf("\n%s: %s%s", f.Topic, map[bool]string{true: "warning: "}[f.Warning], f.Text)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) || r.OK != ok {
			t.Errorf("want OK to be %v, and %q; got %v and:\n%s", ok, text, r.OK, all)
		}
	}
	if data, err := json.Marshal(r); err != nil || strings.Contains(string(data), providertest.Key) {
		t.Errorf("the report is %s (%v)", data, err)
	}
}

func TestModelsThatWork(t *testing.T) {
	t.Parallel()
	for ref, want := range map[string]struct {
		format   string
		requests int
		says     string
	}{
		"openai/gpt-6.1-terra":                   {"openai-responses", 2, "takes no tools in Chat Completions"},
		"openai-responses/gpt-6.2-sol":           {"openai-responses", 1, "effort: accepted; the model takes low, medium"},
		"openai/gpt-4o":                          {"openai", 1, "effort: the model takes none"},
		"anthropic/claude-sonnet-5-5":            {"anthropic", 1, "written to the cache"},
		"anthropic/claude-haiku-4-5":             {"anthropic", 1, "as a budget"},
		"openrouter/anthropic/claude-sonnet-5.5": {"openai", 1, "written to the cache"},
		"gemini/gemini-3.8-flash":                {"gemini", 1, "$1.50 for a million input tokens"},
	} {
		t.Run(ref, func(t *testing.T) {
			t.Parallel()
			s := providertest.Start(t, callsTheTool)
			r := checkAt(t, s, ref, time.Hour)
			expect(t, r, true, want.says, "tools: the model called", "context: the whole prompt", "this call cost $0.0")
			if r.Format != want.format || len(s.Requests()) != want.requests || len(s.Refusals()) != want.requests-1 {
				t.Errorf("got %s after %d requests; refused: %q", r.Format, len(s.Requests()), s.Refusals())
			}
			expect(t, checkAt(t, s, ref, time.Hour), true, "read from the cache")
		})
	}
}

func chatReply(message, finish, usage string) string {
	return fmt.Sprintf(`{"choices": [{"finish_reason": %q, "message": {"role": "assistant", %s}}], "usage": {%s}}`, finish, message, usage)
}

func calling(word string, inputTokens int, moreUsage string) string {
	call := fmt.Sprintf(`"tool_calls": [{"id": "1", "type": "function", "function": {"name": "report", "arguments": "{\"word\": \"%s\"}"}}]`, word)
	return chatReply(call, "tool_calls", fmt.Sprintf(`"prompt_tokens": %d, "completion_tokens": 9%s`, inputTokens, moreUsage))
}

func TestWhatAnAnswerShows(t *testing.T) {
	t.Parallel()
	const counted = `"prompt_tokens": 6000, "completion_tokens": 9`
	for name, c := range map[string]struct {
		status int
		body   string
		ok     bool
		says   []string
	}{
		"a whole prompt":        {200, calling(codeWord, 6000, ""), true, []string{"context: the whole prompt", "price: warning: unknown"}},
		"a cut prompt":          {200, calling("unknown", 4096, ""), false, []string{"counted 4096 input tokens", "OLLAMA_CONTEXT_LENGTH"}},
		"only a low count":      {200, calling(codeWord, 4096, ""), true, []string{"context: warning: may be cut"}},
		"no count":              {200, calling(codeWord, 0, ""), true, []string{"usage: warning"}},
		"a reported cost":       {200, calling(codeWord, 6000, `, "cost": 0.25, "is_byok": false`), true, []string{"$0.25, as the provider reports"}},
		"a call in the text":    {200, chatReply(`"content": "<tool_call>report"`, "stop", counted), false, []string{"<tool_call>report", "turn its tool calling on"}},
		"a cut reply":           {200, chatReply(`"content": ""`, "length", counted), false, []string{"cut before any tool call"}},
		"a refusal":             {200, chatReply(`"content": ""`, "content_filter", counted), false, []string{"refused"}},
		"a failure in a 200":    {200, chatReply(`"content": "I"`, "abort", counted), false, []string{`"abort"`}},
		"a web page":            {200, "<html>Sign in</html>", false, []string{"not in the openai format"}},
		"a spent budget":        {400, `{"error": {"type": "budget_exceeded", "message": "Spent 5 of 5"}}`, false, []string{"400: Spent 5 of 5", "add credit"}},
		"a key that is quoted":  {401, `{"error": {"message": "Bad key ` + providertest.Key + `"}}`, false, []string{"Bad key [secret]", "OLLAMA_API_KEY"}},
		"a key in a 200":        {200, `{"error": {"message": "Bad key ` + providertest.Key + `"}}`, false, []string{"Bad key [secret]"}},
		"an overloaded service": {529, `{"error": {"message": "Overloaded"}}`, false, []string{"529: Overloaded"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := providertest.Start(t, callsTheTool)
			s.Intercept = func(w http.ResponseWriter, _ *providertest.Request) bool {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
				return true
			}
			expect(t, checkAt(t, s, "ollama/gpt-4o", time.Hour), c.ok, c.says...)
			if n := len(s.Requests()); n != 1 {
				t.Errorf("%d requests were sent", n)
			}
		})
	}
}

func TestARefusedEffortIsToldFromARefusedRequest(t *testing.T) {
	t.Parallel()
	for _, always := range []bool{false, true} {
		s := providertest.Start(t, callsTheTool)
		s.Intercept = func(w http.ResponseWriter, r *providertest.Request) bool {
			refuse := always || strings.Contains(r.Body, `"effort"`)
			if refuse {
				http.Error(w, "not here", http.StatusBadRequest)
			}
			return refuse
		}
		r := checkAt(t, s, "openai-responses/gpt-6-luna", time.Hour)
		expect(t, r, !always, map[bool]string{false: "effort: warning: refused: not here", true: "answered 400: not here"}[always])
		if n := len(s.Requests()); n != 2 {
			t.Errorf("%d requests were sent", n)
		}
	}
}

func TestASilentServer(t *testing.T) {
	t.Parallel()
	s := providertest.Start(t, callsTheTool)
	s.Intercept = func(_ http.ResponseWriter, r *providertest.Request) bool {
		<-r.HTTP.Context().Done()
		return true
	}
	expect(t, checkAt(t, s, "openai/gpt-4o", 20*time.Millisecond), false, "did not answer within 20ms", "--timeout")
}
