package model

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// An extraHeader goes with every request to a provider. Its value comes from a variable, as a key does.
type extraHeader struct{ name, variable string }

var (
	headerName = text.LazyRegexp(`^[A-Za-z][\w-]{0,99}$`)
	// reservedHeaders describe the request's body or its connection.
	reservedHeaders = []string{"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade"}
)

// addHeader reads NAME:VARIABLE. It quotes nothing that could be a value.
func (p *provider) addHeader(text string) error {
	name, variable, _ := strings.Cut(text, ":")
	if !headerName().MatchString(name) || !variableName().MatchString(variable) {
		return errors.New("header= takes NAME:VARIABLE, with no space; the variable, in capitals, holds the value")
	}
	name = http.CanonicalHeaderKey(name)
	if slices.Contains(reservedHeaders, name) {
		return fmt.Errorf("the header %s is one that cavesson sets itself; leave it out", name)
	}
	if slices.ContainsFunc(p.headers, func(h extraHeader) bool { return h.name == name }) {
		return fmt.Errorf("the header %s is there twice; keep one", name)
	}
	p.headers = append(p.headers, extraHeader{name, variable})
	return nil
}

// value reads the header's variable. It may be empty only if the header is optional.
func (h extraHeader) value(getenv func(string) string, optional bool) (string, error) {
	value := strings.TrimSpace(getenv(h.variable))
	switch {
	case value == "" && !optional:
		return "", fmt.Errorf("the header %s needs a value: set %s", h.name, h.variable)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("%s holds a line break or another control character; set it to the header's value alone", h.variable)
	case signIn(withoutScheme(value)) != "":
		return "", fmt.Errorf("%s holds the token of a sign-in, which cavesson does not use (see docs/reference/gateway.md); set it to an API key", h.variable)
	}
	return value, nil
}

// authorize adds the key and the extra headers.
func (m *Model) authorize(h http.Header, c Call) {
	p, key := m.provider, m.credentials.key
	// A server that has added a second format may still look for the key where its first one has it.
	p.first().Authorize(h, key)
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
