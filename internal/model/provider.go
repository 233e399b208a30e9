package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A provider is a place that serves models.
type provider struct {
	name string
	// formats are those that it speaks. The first is the built-in agent's, and url is a base URL as that one's SDK takes it.
	formats []string
	url     string
	// urlVar may move url. keyVar is empty for a provider that takes no key.
	urlVar, keyVar string
	// bearer is true if the key goes as a bearer token, whatever the format.
	bearer  bool
	headers []extraHeader
	// local says that the key may be missing.
	local bool
	// reportsCost is true if each reply states what it cost.
	reportsCost bool
	// aliasOf names the provider of which this is only another name.
	aliasOf string
}

// account is the same for providers that share a key, a URL and prices.
func (p *provider) account() string { return cmp.Or(p.aliasOf, p.name) }

func builtinProviders() []*provider {
	compatible := []string{"openai", "openai-responses", "anthropic"}
	responses := vendor("openai-responses", "openai")
	responses.aliasOf = "openai"
	return []*provider{
		vendor("openai", "openai-responses"), responses, vendor("anthropic"), vendor("gemini"),
		{name: "openrouter", formats: compatible, url: "https://openrouter.ai/api/v1", keyVar: "OPENROUTER_API_KEY", reportsCost: true},
		{name: "vllm", formats: compatible, url: "http://localhost:8000/v1", keyVar: "VLLM_API_KEY", local: true},
		{name: "ollama", formats: compatible, url: "http://localhost:11434/v1", keyVar: "OLLAMA_API_KEY", local: true},
		{name: "llamacpp", formats: compatible, url: "http://localhost:8080/v1", keyVar: "LLAMA_API_KEY", local: true},
	}
}

// vendor returns the provider whose own API the first format is.
func vendor(formats ...string) *provider {
	api := wire.Named(formats[0]).API()
	return &provider{name: api.Name, formats: formats, url: api.Origin + api.Base, urlVar: api.BaseVar, keyVar: api.KeyVar}
}

func (p *provider) primaryFormat() wire.Format { return wire.Named(p.formats[0]) }

// formatAt returns the format of the calls that we write for the provider at this base URL. OpenAI's current models
// take tools only through Responses, but many other servers that are called openai/ have only Chat Completions.
func (p *provider) formatAt(base *url.URL) wire.Format {
	host := strings.ToLower(base.Hostname())
	if p.name == "openai" && strings.HasSuffix("."+host, ".api.openai.com") {
		return wire.Responses
	}
	return p.primaryFormat()
}

// variables returns the names of those whose values the provider is sent.
func (p *provider) variables() []string {
	names := []string{p.keyVar}
	for _, h := range p.headers {
		names = append(names, h.variable)
	}
	return names
}

const providerForm = "write 'NAME format=FORMAT url=URL key=VARIABLE header=NAME:VARIABLE', with spaces between the parts, " +
	"and key= and header= only where the server needs them"

var (
	providerName = text.LazyRegexp(`^[A-Za-z0-9][\w.-]{0,39}$`)
	variableName = text.LazyRegexp(`^[A-Z_][A-Z0-9_]*$`)
)

// parseProvider quotes nothing but the name, since a key may have been typed anywhere. It leaves formats nil for a
// spec that has only headers.
func parseProvider(spec string) (*provider, error) {
	words := strings.Fields(spec)
	if len(words) < 2 || !providerName().MatchString(words[0]) {
		return nil, errors.New(providerForm)
	}
	p := &provider{name: words[0]}
	var formats, auth string
	parts := map[string]*string{"format": &formats, "url": &p.url, "key": &p.keyVar, "auth": &auth}
	for _, word := range words[1:] {
		part, value, _ := strings.Cut(word, "=")
		if part == "header" {
			if err := p.addHeader(value); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
			continue
		}
		to := parts[part]
		if to == nil || *to != "" || value == "" || strings.HasSuffix(value, ",") {
			return nil, fmt.Errorf("%s: %s", p.name, providerForm)
		}
		*to = value
	}
	if len(p.headers) == len(words)-1 {
		return p, nil
	}
	p.formats, p.bearer = strings.Split(formats, "+"), auth == "bearer"
	if auth != "" && (!p.bearer || p.keyVar == "") {
		return nil, fmt.Errorf("%s: auth= takes only bearer, and needs key=; for a key in another header, write header=NAME:VARIABLE", p.name)
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return p, nil
}

func (p *provider) check() error {
	if slices.ContainsFunc(p.formats, func(name string) bool { return wire.Named(name) == nil }) {
		return fmt.Errorf("format= takes one of %s, or several joined by +", strings.Join(wire.Names(), ", "))
	}
	if p.keyVar != "" && !variableName().MatchString(p.keyVar) {
		return errors.New("key= takes the name of the variable that holds the key, in capitals, and never the key itself")
	}
	_, err := p.parseBase(p.url, "url=")
	return err
}

// parseBase never quotes the URL, which may hold a secret. from says where it came from.
func (p *provider) parseBase(base, from string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(base))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("the base URL (%s) is not an http or https URL; write it like http://localhost:8080%s", from, p.primaryFormat().API().Base)
	case u.User != nil:
		return nil, fmt.Errorf("the base URL holds a user name or password; put the key in %s instead", cmp.Or(p.keyVar, "a variable that key= names"))
	}
	u.Path = cmp.Or(u.Path, "/")
	return u, nil
}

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
