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

// A provider is a service that serves models: one of the built-in ones, or one that the user defines with --provider.
type provider struct {
	name string
	// aliasOf, if set, names the provider that this one is another name for. The two share a key, a URL and prices.
	aliasOf string
	// formats names the wire formats that the provider accepts. The first is the primary one, which the built-in agent uses.
	formats []string
	// url is the default base URL, as the SDK of formats[0] expects it. The environment variable named urlVar, if set, overrides it.
	url, urlVar string
	// keyVar names the environment variable that holds the API key. It is empty for a provider that takes no key.
	keyVar  string
	headers []extraHeader
	bearer  bool // whether the key is sent as a bearer token, whatever the format

	// Only built-in providers set local and the fields below it.
	local         bool   // whether the provider also works without a key
	reportsCost   bool   // whether each reply states what it cost
	oldCapName    bool   // see [wire.Target.OldCapName]
	askToCache    bool   // see [wire.Target.AskToCache]; it applies only to Claude models
	responsesHost string // the host at which requests use the Responses format instead of formats[0]; see [provider.formatAt]
}

// builtinProviders returns all the built-in providers. docs/architecture.md says what else adding a provider takes.
func builtinProviders() []*provider {
	openAI := vendor("openai", "openai-responses")
	openAI.responsesHost = "api.openai.com"
	responses := vendor("openai-responses", "openai")
	responses.aliasOf = "openai"
	common := []string{"openai", "openai-responses", "anthropic"}
	return []*provider{
		openAI, responses, vendor("anthropic"), vendor("gemini"),
		{name: "openrouter", formats: common, url: "https://openrouter.ai/api/v1", keyVar: "OPENROUTER_API_KEY", reportsCost: true, askToCache: true},
		{name: "vllm", formats: common, url: "http://localhost:8000/v1", keyVar: "VLLM_API_KEY", local: true},
		{name: "ollama", formats: common, url: "http://localhost:11434/v1", keyVar: "OLLAMA_API_KEY", local: true, oldCapName: true},
		{name: "llamacpp", formats: common, url: "http://localhost:8080/v1", keyVar: "LLAMA_API_KEY", local: true},
	}
}

// vendor returns the provider that owns the first of these formats, with the name, URL and variables of that format's SDK.
func vendor(formats ...string) *provider {
	api := wire.Named(formats[0]).API()
	return &provider{name: api.Name, formats: formats, url: api.Origin + api.Base, urlVar: api.BaseVar, keyVar: api.KeyVar}
}

// account returns the name under which the provider's key, URL and prices are looked up: its own or, for an alias, the original's.
func (p *provider) account() string { return cmp.Or(p.aliasOf, p.name) }

func (p *provider) primaryFormat() wire.Format { return wire.Named(p.formats[0]) }

// formatAt returns the format of the requests that cavesson writes for the provider at this base URL. OpenAI's current models
// accept tools only through Responses, but many other servers that are used as "openai/NAME" have only Chat Completions.
func (p *provider) formatAt(base *url.URL) wire.Format {
	if p.responsesHost != "" && strings.HasSuffix("."+strings.ToLower(base.Hostname()), "."+p.responsesHost) {
		return wire.Responses
	}
	return p.primaryFormat()
}

// headerVariables returns the names of the variables that hold the values of the provider's extra headers.
func (p *provider) headerVariables() (names []string) {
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

// parseProvider reads the value of a --provider flag. For one that gives only headers, it leaves formats nil. Its errors quote
// nothing but the provider's name, since the user may have typed a key anywhere else.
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

// parseBase parses a base URL that came from the flag or variable named by from. Its errors never quote the URL, which may hold a secret.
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

// An extraHeader is sent with every request to a provider. Its value comes from an environment variable, as a key does.
type extraHeader struct{ name, variable string }

var (
	headerName = text.LazyRegexp(`^[A-Za-z][\w-]{0,99}$`)
	// reservedHeaders describe the request's body or its connection, so the user may not set them.
	reservedHeaders = []string{
		"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade",
	}
)

// addHeader adds a header written as NAME:VARIABLE. Its errors quote only a valid name, since the rest could be a secret.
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
