package model

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// noKey goes to a server that needs none, as its own docs have SDKs do.
const noKey = "none"

// credentials are what a provider is sent and nobody else may see.
type credentials struct {
	key     string
	headers []string // the values of the provider's extra headers, in their order
}

// credentials reads the key and the headers for the model ref. If they are optional, missing ones stay empty.
func (p *provider) credentials(ref string, getenv func(string) string, optional bool) (*credentials, error) {
	key, err := p.key(ref, getenv)
	if err != nil && (!optional || getenv(p.keyVar) != "") {
		return nil, err
	}
	c := &credentials{key: key}
	for _, h := range p.headers {
		value, err := h.value(getenv, optional)
		if err != nil {
			return nil, fmt.Errorf("model %q: %w", ref, err)
		}
		c.headers = append(c.headers, value)
	}
	return c, nil
}

func (p *provider) key(ref string, getenv func(string) string) (string, error) {
	if p.keyVar == "" {
		return noKey, nil
	}
	switch key := strings.TrimSpace(getenv(p.keyVar)); {
	case key == "" && p.local:
		return noKey, nil
	case key == "":
		return "", fmt.Errorf("model %q needs a key: set %s (for a local server, any value will do)", ref, p.keyVar)
	case strings.ContainsFunc(key, unicode.IsControl):
		return "", fmt.Errorf("%s holds a line break or another control character; set it to the key alone", p.keyVar)
	case p.keySource(key) != "":
		return "", fmt.Errorf("%s holds the token of a sign-in, which cavesson does not use (see docs/reference/gateway.md); set it to an API key from %s", p.keyVar, p.keySource(key))
	default:
		return key, nil
	}
}

// value reads the header's variable. It may be empty only if the header is optional.
func (h extraHeader) value(getenv func(string) string, optional bool) (string, error) {
	value := strings.TrimSpace(getenv(h.variable))
	switch {
	case value == "" && !optional:
		return "", fmt.Errorf("the header %s needs a value: set %s", h.name, h.variable)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("%s holds a line break or another control character; set it to the header's value alone", h.variable)
	case keySourceFor(withoutScheme(value)) != "":
		return "", fmt.Errorf("%s holds the token of a sign-in, which cavesson does not use (see docs/reference/gateway.md); set it to an API key", h.variable)
	}
	return value, nil
}

var (
	claudeToken = text.LazyRegexp(`^sk-ant-(oat|ort|sid)\d`)
	jwtPattern  = text.LazyRegexp(`^eyJ[\w-]+\.([\w-]+)\.`)
)

// keySourceFor returns where to get an API key, if key is plainly a subscription's token. Clouds take other OAuth tokens
// as keys, and those pass.
func keySourceFor(key string) string {
	if m := jwtPattern().FindStringSubmatch(key); m != nil {
		claims, _ := base64.RawURLEncoding.DecodeString(m[1])
		if strings.Contains(string(claims), `"chatgpt_account_id"`) {
			return "the OpenAI dashboard"
		}
	}
	if claudeToken().MatchString(key) {
		return "the Claude Console"
	}
	return ""
}

// keySource also knows the token of a Google account, which only the Gemini API does not take.
func (p *provider) keySource(key string) string {
	if p.name == "gemini" && strings.HasPrefix(key, "ya29.") {
		return "Google AI Studio"
	}
	return keySourceFor(key)
}

// Secrets returns what must never reach an agent, a harness or a trace. A stand-in key such as "your-api-key" and a
// header's ordinary value are left out: removing those from every reply would change the model's work.
func (m *Model) Secrets() (secrets []string) {
	if m.credentials == nil {
		return nil
	}
	if secret.IsKey(m.credentials.key) {
		secrets = append(secrets, m.credentials.key)
	}
	for i, h := range m.provider.headers {
		if value := withoutScheme(m.credentials.headers[i]); secret.InVariable(h.name+"_"+h.variable, value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// all returns every value, whether it looks like a secret or not.
func (c *credentials) all() secret.Set {
	values := []string{c.key}
	for _, value := range c.headers {
		values = append(values, withoutScheme(value))
	}
	return secret.Set{}.With(values...)
}

var authScheme = text.LazyRegexp(`(?i)^(bearer|basic|token|api-key) +`)

// withoutScheme returns the part of a header's value that a server would quote.
func withoutScheme(value string) string { return authScheme().ReplaceAllString(value, "") }

// authorize adds the key and the extra headers.
func (m *Model) authorize(h http.Header, c Call) {
	p, key := m.provider, m.credentials.key
	// A server that has added a second format may still look for the key where its first one has it.
	p.primaryFormat().Authorize(h, key)
	c.Format.Authorize(h, key)
	// Where the key goes elsewhere, a second one in the usual place could be refused.
	if p.bearer || p.keyVar == "" && len(p.headers) > 0 {
		for _, name := range keyHeaders {
			h.Del(name)
		}
	}
	if p.bearer {
		h.Set("Authorization", "Bearer "+key)
	}
	for i, extra := range p.headers {
		if extra.name == "Anthropic-Beta" { // a list, in which the agent has its own entries
			h.Add(extra.name, m.credentials.headers[i])
		} else {
			h.Set(extra.name, m.credentials.headers[i])
		}
	}
}

// keyHeaders are where the formats put a key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}
