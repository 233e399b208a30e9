package model

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func catalog(t *testing.T, getenv func(string) string, specs ...string) *Catalog {
	t.Helper()
	c := NewCatalog(getenv)
	for _, spec := range specs {
		if err := c.Define(spec); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// No request goes to the addresses in this test. They are only compared as text.
func TestEachFormatsAddress(t *testing.T) {
	t.Parallel()
	c := catalog(t, env("OPENAI_API_KEY", "x", "OPENROUTER_API_KEY", "x", "OPENAI_BASE_URL", "http://localhost:9/v1"),
		"a format=anthropic+openai url=http://localhost:1/x", "b url=http://localhost:1/x?v=1 format=openai+anthropic")
	for _, want := range []struct{ provider, base, format, url string }{
		{"openai", "", "openai-responses", "http://localhost:9/v1/responses"},
		{"openai-responses", "", "openai", "http://localhost:9/v1/chat/completions"},
		{"openrouter", "", "openai", "https://openrouter.ai/api/v1/chat/completions"},
		{"openrouter", "", "anthropic", "https://openrouter.ai/api/v1/messages"},
		{"vllm", "", "openai-responses", "http://localhost:8000/v1/responses"},
		{"ollama", "", "anthropic", "http://localhost:11434/v1/messages"},
		{"llamacpp", "http://localhost:2/v1/", "anthropic", "http://localhost:2/v1/messages"},
		{"a", "", "openai", "http://localhost:1/x/v1/chat/completions"},
		{"b", "", "anthropic", "http://localhost:1/x/v1/messages?v=1"},
	} {
		m := must(c.Resolve(want.provider+"/m", want.base))
		if got := m.endpoint(Call{Format: wire.Named(want.format)}); got != want.url || !m.Speaks(want.format) || m.Speaks("gemini") {
			t.Errorf("%+v: got %s", want, got)
		}
	}
	want := []string{"OPENAI_BASE_URL=http://g/v1", "OPENAI_API_KEY=t", "ANTHROPIC_BASE_URL=http://g", "ANTHROPIC_API_KEY=t"}
	if diff := cmp.Diff(want, must(c.Resolve("ollama/m", "")).AgentEnv("http://g", "t")); diff != "" {
		t.Error(diff)
	}
}

func TestAKeyGoesOnlyToItsProvider(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			seen <- strings.TrimSpace(fmt.Sprint(name, " ", r.Header.Get("Authorization"), " ", r.Header.Get("X-Api-Key")))
		}))
		t.Cleanup(server.Close)
		return server.URL + "/v1"
	}
	flag, other := serve("flag"), serve("other")
	c := catalog(t, env("OPENAI_API_KEY", "first", "MY_KEY", "second"),
		"mine format=openai+anthropic key=MY_KEY url="+other, "open format=openai url="+other)
	main := must(c.Resolve("openai/m", flag))
	for _, want := range []struct {
		ref          string
		format       wire.Format
		seen, advice string
	}{
		{"openai/n", wire.OpenAI, "flag Bearer first", "OPENAI_API_KEY"},
		{"openai-responses/n", wire.OpenAI, "flag Bearer first", "OPENAI_API_KEY"},
		{"mine/n", wire.OpenAI, "other Bearer second", "MY_KEY"},
		{"mine/n", wire.Anthropic, "other Bearer second second", "MY_KEY"},
		{"open/n", wire.OpenAI, "other Bearer none", "add key="},
	} {
		m := must(c.ResolveBeside(main, want.ref, flag))
		_ = must(m.Post(t.Context(), Call{Format: want.format})).Body.Close()
		if got := <-seen; got != want.seen || !strings.Contains(m.KeyAdvice(), want.advice) {
			t.Errorf("%s: got %q and %q", want.ref, got, m.KeyAdvice())
		}
	}
}

func TestBadDefinitions(t *testing.T) {
	t.Parallel()
	const rest = " format=openai url=http://localhost:1"
	for spec, want := range map[string]string{
		"":                                       "write 'NAME",
		"p,format=openai,key=hush":               "with spaces",
		"p format=openai, url=http://hush":       "with spaces",
		"a/b" + rest:                             "write 'NAME",
		"p" + rest + " token=hush":               "write 'NAME",
		"p" + rest + " url=http://hush":          "write 'NAME",
		"p" + rest + " key=sk-hush":              "never the key itself",
		"p" + rest + " key=OPENAI_API_KEY":       "only to the provider openai",
		"p url=http://localhost:1":               "format= takes one of openai",
		"p format=openai":                        "(url=) is not an http",
		"p format=openai url=http://a:hush@host": "password",
		"vllm" + rest:                            "already",
		"scripted" + rest:                        "already",
	} {
		if err := NewCatalog(env()).Define(spec); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}

func TestSignInTokensAreRefused(t *testing.T) {
	t.Parallel()
	token := func(claims string) string {
		return "eyJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".hush"
	}
	for _, c := range []struct{ provider, key, want string }{
		{"anthropic", "sk-ant-oat01-hush", "Claude Console"},
		{"anthropic", "sk-ant-api03-hush", ""},
		{"openai", token(`{"a":{"chatgpt_account_id":"1"}}`), "OpenAI dashboard"},
		{"openai", token(`{"aud":"a cloud"}`), ""},
		{"gemini", "ya29.hush", "AI Studio"},
		{"openai", "ya29.hush", ""},
	} {
		_, err := Resolve(c.provider+"/m", "http://localhost:1", func(string) string { return c.key })
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hush") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestWhosePrice(t *testing.T) {
	t.Parallel()
	c := catalog(t, func(string) string { return "x" })
	c.Prices = must(price.Parse([]byte("{openai/gpt-5: {input: 7, output: 0}, vllm/free: {input: 0, output: 0}}")))
	for ref, want := range map[string]string{
		"openai/gpt-5-2025-08-07": "7 true", "openai-responses/gpt-5": "7 true", "openai-responses/gpt-5-mini": "0.25 true",
		"vllm/free": "0 true", "vllm/gpt-5": "0 false", "openai/gpt-5-pro": "0 false",
	} {
		cost, known := must(c.Resolve(ref, "http://localhost:1")).Priced(budget.Usage{InputTokens: 1e6}).Cost()
		if got := fmt.Sprint(cost.Decimal(), " ", known); got != want {
			t.Errorf("%s: got %s, want %s", ref, got, want)
		}
	}
}
