package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// quoter starts a server that refuses every request, and quotes its address and its unusual headers in the error.
// It also passes that text to the test.
func quoter(t *testing.T) (url string, seen <-chan string) {
	texts := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var headers []string
		for name, values := range r.Header {
			if !slices.Contains([]string{"Accept-Encoding", "Content-Length", "Content-Type", "User-Agent"}, name) {
				headers = append(headers, name+": "+strings.Join(values, ","))
			}
		}
		slices.Sort(headers)
		text := r.URL.RequestURI() + " | " + strings.Join(headers, " | ")
		texts <- text
		http.Error(w, text, http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	return server.URL, texts
}

func post(t *testing.T, m *Model, c Call) (body string) {
	t.Helper()
	c.Format = wire.Named(m.Format())
	res := must(m.Post(t.Context(), c))
	defer func() { _ = res.Body.Close() }()
	return string(must(io.ReadAll(res.Body)))
}

// The paths and headers are those that the vendors' SDKs send with an API key.
func TestClouds(t *testing.T) {
	t.Parallel()
	url, seen := quoter(t)
	for _, c := range []struct {
		spec   string
		stream bool
		want   string
	}{
		{"format=openai-responses+openai url=URL/openai/v1 header=api-key:KEY", false, "/openai/v1/responses | Api-Key: k"},
		{
			"format=openai url=URL/openai/deployments/d?api-version=2024-10-21 header=api-key:KEY", false,
			"/openai/deployments/d/chat/completions?api-version=2024-10-21 | Api-Key: k",
		},
		{"format=anthropic url=URL/anthropic key=KEY header=api-key:KEY", false, "/anthropic/v1/messages | Anthropic-Version: 2023-06-01 | Api-Key: k | X-Api-Key: k"},
		{"format=openai-responses+openai url=URL/openai/v1 key=KEY", false, "/openai/v1/responses | Authorization: Bearer k"},
		{"format=anthropic url=URL/anthropic key=KEY auth=bearer", false, "/anthropic/v1/messages | Anthropic-Version: 2023-06-01 | Authorization: Bearer k"},
		{"format=gemini url=URL/v1beta1/publishers/google key=KEY", false, "/v1beta1/publishers/google/models/m:generateContent | X-Goog-Api-Key: k"},
		{"format=gemini url=URL/v1/publishers/google/ key=KEY", true, "/v1/publishers/google/models/m:streamGenerateContent?alt=sse | X-Goog-Api-Key: k"},
		{"format=gemini url=URL key=KEY", false, "/v1beta/models/m:generateContent | X-Goog-Api-Key: k"},
	} {
		providers := catalog(t, env("KEY", "k"), "cloud "+strings.Replace(c.spec, "URL", url, 1))
		post(t, must(providers.Resolve("cloud/m", "")), Call{Stream: c.stream})
		if got := <-seen; got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.spec, got, c.want)
		}
	}
}

func TestHeadersGoOnlyToTheirProviderAndStaySecret(t *testing.T) {
	t.Parallel()
	const workspace, gate = "wrkspc_01Jw8Kq2LmZp0Rt", "g8Kq2LmZp0RtY7"
	url, seen := quoter(t)
	getenv := env("ANTHROPIC_API_KEY", "placeholder", "OPENAI_API_KEY", "k", "OPENAI_BASE_URL", url, "ANTHROPIC_BASE_URL", url,
		"WORKSPACE", workspace, "GATE", "Bearer "+gate, "BETA", "ours", "SITE", "https://example.org")
	specs := []string{
		"anthropic header=anthropic-workspace-id:WORKSPACE header=anthropic-beta:BETA", "anthropic header=referer:SITE",
		"openai header=x-gate:GATE", "other format=openai url=" + url,
	}
	coordinator := catalog(t, env(), specs...)
	coordinator.Keyless = true
	agent := httptest.NewRequest(http.MethodPost, "/", nil)
	agent.Header = http.Header{"Anthropic-Beta": {"theirs"}, "Anthropic-Workspace-Id": {"another"}}
	for ref, want := range map[string]struct {
		seen    string
		secrets []string
	}{
		"anthropic/m": {
			"/v1/messages | Anthropic-Beta: theirs,ours | Anthropic-Version: 2023-06-01 | Anthropic-Workspace-Id: " + workspace +
				" | Referer: https://example.org | X-Api-Key: placeholder", []string{workspace},
		},
		"openai/m":           {"/chat/completions | Authorization: Bearer k | X-Gate: Bearer " + gate, []string{gate}},
		"openai-responses/m": {"/responses | Authorization: Bearer k | X-Gate: Bearer " + gate, []string{gate}},
		"other/m":            {"/chat/completions | Authorization: Bearer none", nil},
	} {
		// A worker reads the headers' values, and the base URL that decides openai's format, from its own variables.
		m := must(catalog(t, getenv, specs...).Open(must(coordinator.Resolve(ref, "")).Spec(), ref, ""))
		shown := post(t, m, Call{From: agent}) + fmt.Sprintf("%+v", m) + string(must(json.Marshal(m.Spec()))) + m.KeyAdvice()
		if got := <-seen; got != want.seen {
			t.Errorf("%s:\ngot  %s\nwant %s", ref, got, want.seen)
		}
		if diff := cmp.Diff(want.secrets, m.Secrets()); diff != "" {
			t.Error(ref, diff)
		}
		for _, value := range []string{workspace, gate, "placeholder", "example.org"} {
			if strings.Contains(shown, value) {
				t.Errorf("%s shows %s in %s", ref, value, shown)
			}
		}
	}
}

func TestBadHeaders(t *testing.T) {
	t.Parallel()
	const rest = " format=openai url=http://localhost:1"
	for spec, want := range map[string]string{
		"p" + rest + " header=api-key:hush":               "holds the value",
		"p" + rest + " header=api-key: hush":              "with no space",
		"p" + rest + " header=host:V":                     "sets itself",
		"p" + rest + " header=a:V header=A:W":             "twice",
		"p" + rest + " header=api-key:OPENAI_API_KEY":     "only to the provider openai",
		"openai header=a:ANTHROPIC_API_KEY":               "only to the provider anthropic",
		"p header=a:V":                                    "no provider named p",
		"p" + rest + " key=V auth=hush":                   "only bearer",
		"p" + rest + " auth=bearer":                       "needs key=",
		"anthropic" + rest + " header=a:V":                "give only header=",
		"p" + rest + " header=a:UNSET":                    "set UNSET",
		"p" + rest + " header=a:LINES":                    "line break",
		"p" + rest + " header=authorization:SUBSCRIPTION": "sign-in",
	} {
		c := NewCatalog(env("LINES", "hush\r\nHost: hush", "SUBSCRIPTION", "Bearer sk-ant-oat01-hush"))
		err := c.Define(spec)
		if err == nil {
			_, err = c.Resolve("p/m", "")
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}

func TestWhatAWorkersModelKeeps(t *testing.T) {
	t.Parallel()
	coordinator, worker := catalog(t, env("OPENAI_API_KEY", "x")), catalog(t, env("OPENAI_API_KEY", "x"))
	coordinator.Prices = must(price.Parse([]byte("openai/gpt-6.1-terra: {max_output: 1000}")))
	const ref = "openai/gpt-6.1-terra"
	sent := must(coordinator.Resolve(ref, ""))
	open := func(m *Model, baseURL string) *Model {
		var spec Spec
		if err := json.Unmarshal(must(json.Marshal(m.Spec())), &spec); err != nil {
			t.Fatal(err)
		}
		return must(worker.Open(spec, ref, baseURL))
	}
	first := open(sent, "")
	if got := first.Traits; got.MaxOutput != 1000 || got.Reasoning != price.ByLevel || first.Price == nil || first.Format() != "openai-responses" {
		t.Errorf("got %+v", first)
	}
	if bound := open(sent.WithFormat(wire.Responses), "http://localhost:1"); bound.Format() != "openai-responses" {
		t.Errorf("an agent's own format became %s", bound.Format())
	}
	if open(sent.WithFormat(wire.OpenAI), "").Health != first.Health {
		t.Error("two copies of a model do not share their Health")
	}
}

func TestAnAliasWithOnlyChatCompletionsKeepsTheRunThere(t *testing.T) {
	t.Parallel()
	c := catalog(t, env("OPENAI_API_KEY", "x"), "chat format=openai url=http://localhost:1")
	m := must(c.Resolve("openai/m", ""))
	for alias, want := range map[string]string{"chat/n": "openai", "vllm/n": "openai-responses"} {
		if got := m.CompatibleWith(must(c.Resolve(alias, ""))).Format(); got != want {
			t.Errorf("beside %s: got %s, want %s", alias, got, want)
		}
	}
}
