package model

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// noKey is sent as the key to a server that needs none. Such servers' own docs tell SDK users to send a dummy key too.
const noKey = "none"

// credentials are the API key and header values for a provider, which nobody else may see.
type credentials struct {
	key     string
	headers []string // the values of the provider's extra headers, in their order
}

// credentials reads the key and the extra headers from the environment, for the model ref. If optional is true, missing ones stay empty.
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
	key := strings.TrimSpace(getenv(p.keyVar))
	keySource := keySourceFor(key)
	if p.name == "gemini" && strings.HasPrefix(key, "ya29.") { // a Google account's token, which Vertex AI accepts and the Gemini API does not
		keySource = "Google AI Studio"
	}
	switch {
	case key == "" && p.local:
		return noKey, nil
	case key == "":
		return "", fmt.Errorf("model %q needs a key: set %s (for a local server, any value will do)", ref, p.keyVar)
	case strings.ContainsFunc(key, unicode.IsControl):
		return "", fmt.Errorf("%s holds a line break or another control character; set it to the key alone", p.keyVar)
	case keySource != "":
		return "", fmt.Errorf("%s holds the token of a sign-in, which cavesson does not use (see docs/reference/gateway.md); "+
			"set it to an API key from %s", p.keyVar, keySource)
	}
	return key, nil
}

// value reads the header's value from the environment. An empty value is an error unless optional is true.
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

// keySourceFor returns where to get an API key if key is clearly the sign-in token of a subscription, and otherwise "".
// Other OAuth tokens are not flagged, since cloud providers accept them as keys.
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

// Secrets returns the credentials that must never reach an agent, a harness or a trace. It leaves out a dummy key such as
// "your-api-key", and a header value that is an ordinary word: removing those from every reply would change the model's work.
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

// all returns the key and every header's value, whether or not they look like secrets.
func (c *credentials) all() secret.Set {
	values := []string{c.key}
	for _, value := range c.headers {
		values = append(values, withoutScheme(value))
	}
	return secret.Set{}.With(values...)
}

var authScheme = text.LazyRegexp(`(?i)^(bearer|basic|token|api-key) +`)

// withoutScheme removes a prefix such as "Bearer " from a header's value, leaving the secret that a server's error might quote.
func withoutScheme(value string) string { return authScheme().ReplaceAllString(value, "") }

// authorize adds the key and the provider's extra headers to h.
func (m *Model) authorize(h http.Header, c Call) {
	p, key := m.provider, m.credentials.key
	// A server that speaks several formats may look for the key only in its primary format's header, so both are set.
	p.primaryFormat().Authorize(h, key)
	c.Format.Authorize(h, key)
	// If the key is sent as a bearer token or in an extra header, drop the formats' own key headers: a server may refuse a second key.
	if p.bearer || p.keyVar == "" && len(p.headers) > 0 {
		for _, f := range wire.Formats {
			h.Del(f.API().KeyHeader)
		}
	}
	if p.bearer {
		h.Set("Authorization", "Bearer "+key)
	}
	for i, extra := range p.headers {
		if extra.name == "Anthropic-Beta" { // this header is a list, and the agent's own entries must stay
			h.Add(extra.name, m.credentials.headers[i])
		} else {
			h.Set(extra.name, m.credentials.headers[i])
		}
	}
}
