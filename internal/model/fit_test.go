package model_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func served(t *testing.T, s *providertest.Server, ref string) *model.Model {
	t.Helper()
	m, err := model.Resolve(ref, s.BaseURL(ref), providertest.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// post sends a request, and returns the reply, or nil and the provider's error message.
func post(t *testing.T, m *model.Model, body string) (*wire.Reply, string) {
	t.Helper()
	format := wire.Named(m.Format())
	res, err := m.Post(t.Context(), model.Call{Format: format, Body: body})
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		return nil, string(answer)
	}
	reply, err := format.ReadReply(string(answer))
	if err != nil {
		t.Fatal(err)
	}
	return reply, ""
}

func hello(m *model.Model, p abi.ModelParams) wire.Draft {
	p.Model = m.Name
	return wire.Draft{Params: p, Messages: wire.Named(m.Format()).Encode(abi.Message{Role: abi.RoleUser, Text: "Hi"})}
}

func TestAnyParametersFitAnyKnownModel(t *testing.T) {
	t.Parallel()
	s := providertest.Start(t, "rules: [{replies: [{text: Hi}]}]")
	var all []abi.ModelParams
	for effort := range abi.EffortHigh + 1 {
		for _, limit := range []uint32{0, 1, 3000, 4_000_000} {
			all = append(all, abi.ModelParams{Effort: effort, MaxOutputTokens: limit},
				abi.ModelParams{Effort: effort, MaxOutputTokens: limit, Temperature: new(1.5)})
		}
	}
	for _, ref := range []string{
		"openai/gpt-6-luna", "openai/gpt-5.4", "openai/gpt-4o", "openai-responses/gpt-6-luna", "openai-responses/gpt-5.4", "openai-responses/gpt-4o",
		"anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-4-5", "gemini/gemini-3.8-flash", "gemini/gemini-2.5-flash-lite",
	} {
		m := served(t, s, ref)
		format := wire.Named(m.Format())
		agents, err := format.Parse(format.Compose(m.FitDraft(hello(m, abi.ModelParams{}))))
		if err != nil {
			t.Fatal(err)
		}
		refusedAsGiven := 0
		for _, p := range all {
			for _, body := range []string{format.Compose(m.FitDraft(hello(m, p))), format.Rewrite(agents, m.Fit(wire.Edit{Params: p}))} {
				if reply, words := post(t, m, body); reply == nil {
					t.Errorf("%s refused %s: %s", ref, body, words)
				}
			}
			if reply, _ := post(t, m, format.Compose(hello(m, p))); reply == nil {
				refusedAsGiven++
			}
		}
		if refusedAsGiven == 0 {
			t.Errorf("%s takes anything, so this shows nothing", ref)
		}
	}
}

func TestFitKeepsWhatTheModelTakes(t *testing.T) {
	t.Parallel()
	s := providertest.Start(t, "rules: [{replies: [{text: Hi}]}]")
	low, warm := abi.ModelParams{Effort: abi.EffortLow}, abi.ModelParams{Temperature: new(0.5), MaxOutputTokens: 4_000_000}
	for _, c := range []struct {
		ref        string
		params     abi.ModelParams
		path, want string
	}{
		{"anthropic/claude-sonnet-5-5", low, "[max_tokens,thinking.type,output_config.effort]", `[128000,"adaptive","low"]`},
		{"anthropic/claude-haiku-4-5", low, "[max_tokens,thinking.budget_tokens,output_config]", `[64000,2048]`},
		{"anthropic/claude-haiku-4-5", warm, "[max_tokens,temperature]", `[64000,0.5]`},
		{"anthropic/claude-not-yet-made", low, "[max_tokens,output_config.effort]", `[64000,"low"]`},
		{"anthropic/some-local-model", abi.ModelParams{}, "max_tokens", `16384`},
		{"openai-responses/gpt-5.5-pro", low, "[reasoning.effort,max_output_tokens]", `["medium"]`},
		{"openai-responses/gpt-4o", low, "[reasoning,include]", `[]`},
		{"openai/gpt-5.4", warm, "[temperature,max_completion_tokens]", `[0.5,128000]`},
		{"gemini/gemini-3.8-flash", low, "generationConfig", `{"thinkingConfig":{"thinkingLevel":"LOW"}}`},
		{"gemini/gemini-2.5-flash-lite", low, "generationConfig", `{"thinkingConfig":{"thinkingBudget":1024}}`},
		{"ollama/unknown", warm, "[temperature,max_tokens,max_completion_tokens]", `[0.5,4000000]`},
		{"vllm/unknown", low, "reasoning_effort", `"low"`},
	} {
		m := served(t, s, c.ref)
		body := wire.Named(m.Format()).Compose(m.FitDraft(hello(m, c.params)))
		if got := gjson.Get(body, c.path).Raw; got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.ref, c.path, got, c.want)
		}
	}
}

// The agent wrote its request for the run's model, and the harness sends it to another.
func TestAnAgentsParametersFitAnAlias(t *testing.T) {
	t.Parallel()
	s := providertest.Start(t, "rules: [{replies: [{text: Hi}]}]")
	const messages = `"messages":[{"role":"user","content":"Hi"}]`
	for alias, body := range map[string]string{
		"anthropic/claude-haiku-4-5":   `{"model":"m","max_tokens":128000,"thinking":{"type":"adaptive"},"output_config":{"effort":"max"},` + messages + `}`,
		"anthropic/claude-sonnet-5-5":  `{"model":"m","max_tokens":9000,"temperature":1,"thinking":{"type":"enabled","budget_tokens":2000},` + messages + `}`,
		"openai/gpt-6-luna":            `{"model":"m","max_tokens":9000,"temperature":0,"cache_control":{"type":"ephemeral"},` + messages + `}`,
		"openai-responses/gpt-4o":      `{"model":"m","reasoning":{"effort":"high"},"include":["reasoning.encrypted_content"],"input":"Hi"}`,
		"openai-responses/gpt-5.4":     `{"model":"m","reasoning":{"effort":"max"},"input":"Hi"}`,
		"gemini/gemini-2.5-flash-lite": `{"generationConfig":{"thinkingConfig":{"thinkingLevel":"HIGH"}},"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}`,
	} {
		m := served(t, s, alias)
		format := wire.Named(m.Format())
		r, err := format.Parse(body)
		if err != nil {
			t.Fatal(err)
		}
		fitted := format.Rewrite(r, m.Fit(wire.Edit{Params: abi.ModelParams{Model: m.Name}}))
		if reply, words := post(t, m, fitted); reply == nil {
			t.Errorf("%s refused %s: %s", alias, fitted, words)
		}
		if reply, _ := post(t, m, strings.Replace(body, `"m"`, wire.Quote(m.Name), 1)); reply != nil {
			t.Errorf("%s takes the request as it was, so this shows nothing", alias)
		}
		if same := format.Rewrite(r, m.Fit(wire.Edit{})); same != format.Rewrite(r, wire.Edit{}) {
			t.Errorf("%s: an unedited request became %s", alias, same)
		}
	}
}

func TestClaudeIsCachedThroughOpenRouter(t *testing.T) {
	t.Parallel()
	for _, cache := range []bool{false, true} {
		m := served(t, providertest.Start(t, "rules: [{replies: [{text: Hi}]}]"), "openrouter/anthropic/claude-sonnet-5.5")
		draft := m.FitDraft(hello(m, abi.ModelParams{}))
		draft.System, draft.Cache = strings.Repeat("A long prompt. ", 500), cache
		post(t, m, wire.OpenAI.Compose(draft))
		draft.Messages = append(draft.Messages, `{"role":"assistant","content":"Hi"}`, `{"role":"user","content":"More"}`)
		reply, words := post(t, m, wire.OpenAI.Compose(draft))
		if reply == nil || (reply.Usage.CachedTokens > 1000) != cache {
			t.Errorf("asked to cache: %v; got %+v %s", cache, reply, words)
		}
	}
}
