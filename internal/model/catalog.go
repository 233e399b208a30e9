package model

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A Catalog turns the names of models into Models, from its providers and price tables. It makes no network calls.
type Catalog struct {
	// Prices is the user's table, which takes precedence over the built-in one.
	Prices price.Table
	// Keyless lets a model resolve without its API key, for commands that will not call the model.
	Keyless bool

	providers []*provider
	getenv    func(string) string
	health    sync.Map // a *Health for each combination of provider, model name and base URL
}

// NewCatalog returns a catalog of the built-in providers. It reads their keys and base URLs with getenv.
func NewCatalog(getenv func(string) string) *Catalog {
	return &Catalog{providers: builtinProviders(), getenv: getenv}
}

// Resolve is [Catalog.Resolve] with the built-in providers and prices.
func Resolve(ref, baseURL string, getenv func(string) string) (*Model, error) {
	return NewCatalog(getenv).Resolve(ref, baseURL)
}

// Define adds a provider, written as "NAME format=FORMAT[+FORMAT]... url=URL [key=VARIABLE] [auth=bearer]" and any number of
// "header=NAME:VARIABLE". A spec with only headers adds them to an existing provider. Call it before resolving any model.
func (c *Catalog) Define(spec string) error {
	p, err := parseProvider(spec)
	if err != nil {
		return err
	}
	known := c.provider(p.name)
	switch {
	case p.formats == nil && known == nil:
		return fmt.Errorf("there is no provider named %s to add headers to; check the name, or give it format= and url= too", p.name)
	case p.formats == nil:
		p.aliasOf = known.aliasOf
	case p.name == scripted || known != nil:
		return fmt.Errorf("there is already a provider named %s; choose another name, move that one with --base-url, or give only header=", p.name)
	}
	// A built-in provider's key must not be sent to any other provider, as a key or in a header.
	variables := append(p.headerVariables(), p.keyVar)
	for _, owner := range builtinProviders() {
		if !owner.local && owner.account() != p.account() && slices.Contains(variables, owner.keyVar) {
			return fmt.Errorf("%s: %s goes only to the provider %s; name another variable, or move that provider with --base-url",
				p.name, owner.keyVar, owner.name)
		}
	}
	if known != nil {
		return c.addHeaders(p)
	}
	c.providers = append(c.providers, p)
	return nil
}

// addHeaders adds from's headers to the known provider of the same name, and to that provider's aliases.
func (c *Catalog) addHeaders(from *provider) error {
	for _, p := range c.providers {
		if p.account() != from.account() {
			continue
		}
		for _, h := range from.headers {
			if err := p.addHeader(h.name + ":" + h.variable); err != nil {
				return fmt.Errorf("%s: %w", from.name, err)
			}
		}
	}
	return nil
}

func (c *Catalog) provider(name string) *provider {
	if i := slices.IndexFunc(c.providers, func(p *provider) bool { return p.name == name }); i >= 0 {
		return c.providers[i]
	}
	return nil
}

// Resolve returns the model that ref names: "PROVIDER/NAME" or "scripted/FILE". baseURL, unless it is empty, overrides the
// provider's own. It has the form that the SDK of the provider's primary format expects.
func (c *Catalog) Resolve(ref, baseURL string) (*Model, error) {
	prefix, name, _ := strings.Cut(ref, "/")
	p := c.provider(prefix)
	switch {
	case p == nil && prefix != scripted:
		return nil, c.unknownProvider(ref, prefix)
	case name == "":
		return nil, fmt.Errorf("model %q has no name after the provider; write %s/NAME", ref, prefix)
	case p == nil:
		return c.loadScript(ref, name)
	}
	from := "--base-url"
	if baseURL == "" && p.urlVar != "" {
		baseURL, from = c.getenv(p.urlVar), p.urlVar
	}
	base, err := p.parseBase(cmp.Or(baseURL, p.url), from)
	if err != nil {
		return nil, err
	}
	credentials, err := p.credentials(ref, c.getenv, c.Keyless)
	if err != nil {
		return nil, err
	}
	given := c.Prices.Find(ref, p.account()+"/"+name)
	builtin := price.Builtin(p.account(), name)
	m := &Model{
		Ref: ref, Name: name, Price: cmp.Or(given.Price, builtin.Price), PriceGiven: given.Price != nil, Traits: given.Over(builtin.Traits),
		provider: p, format: p.formatAt(base), formatByAddress: p.responsesHost != "", base: base, credentials: credentials,
	}
	health, _ := c.health.LoadOrStore([3]string{p.account(), name, m.AddressDigest()}, new(Health))
	m.Health = health.(*Health)
	return m, nil
}

// ResolveBeside resolves a further model for a run whose main model is main. baseURL is the main model's, and applies only if ref has
// the same provider, so that no other provider's key is sent to that address.
func (c *Catalog) ResolveBeside(main *Model, ref, baseURL string) (*Model, error) {
	prefix, _, _ := strings.Cut(ref, "/")
	if main.Scripted != (prefix == scripted) {
		return nil, errors.New("a script and a real model cannot share a run, whose scores would rank nothing; use only one kind")
	}
	if p := c.provider(prefix); p != nil && p.account() != main.provider.account() {
		baseURL = ""
	}
	return c.Resolve(ref, baseURL)
}

func (c *Catalog) unknownProvider(ref, prefix string) error {
	var known []string
	for _, p := range c.providers {
		known = append(known, p.name)
	}
	if near := text.Nearest(prefix, append(known, scripted)); near != "" {
		return fmt.Errorf("model %q names no known provider; did you mean %q?", ref, near+ref[len(prefix):])
	}
	return fmt.Errorf("model %q names no known provider; write openai/NAME, scripted/FILE or another PROVIDER/NAME (%s), or define one with --provider",
		ref, strings.Join(known[1:], ", "))
}

func (c *Catalog) loadScript(ref, path string) (*Model, error) {
	s, err := script.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("scripted model: %w; name a script's file, such as the one that `cavesson examples` writes", err)
	}
	if err != nil {
		return nil, fmt.Errorf("scripted model: %w", err)
	}
	m := Silent()
	m.Ref, m.Digest, m.script = ref, s.Digest, s
	m.Traits.MaxInput = s.ContextWindow
	m.Price = c.Prices.Find(scripted).Price
	m.PriceGiven = m.Price != nil
	return m, nil
}

// A Spec describes a model to a worker on another machine. It holds no key and no base URL, since each machine has its own.
type Spec struct {
	Ref string
	// Format names the model's API format, or is empty if the worker must infer the format from its own base URL.
	Format   string
	Price    *price.Price
	Traits   price.Traits
	Scripted bool
	Script   []byte
	// Answered is true if the model has answered in this run. A worker that joins during an outage then waits for the outage to end.
	Answered bool
}

// Spec returns the description from which [Catalog.Open] makes m again on another machine.
func (m *Model) Spec() Spec {
	s := Spec{Ref: m.Ref, Format: m.Format(), Price: m.Price, Traits: m.Traits, Scripted: m.Scripted, Answered: m.HasAnswered()}
	if m.formatByAddress {
		s.Format = ""
	}
	if m.Scripted {
		s.Script = m.script.Source
	}
	return s
}

// Open returns the model that s describes, with this machine's key and address. mainRef names the run's main model, and
// baseURL overrides that model's provider as in [Catalog.ResolveBeside].
func (c *Catalog) Open(s Spec, mainRef, baseURL string) (*Model, error) {
	m, err := c.find(s, mainRef, baseURL)
	if err != nil {
		return nil, err
	}
	m.Ref, m.Price, m.Traits = s.Ref, s.Price, s.Traits
	if s.Answered { // not NoteAnswer: the context window at this machine's base URL may still be too small for an agent
		m.Health.NoteSmallAnswer()
	}
	if s.Format == "" {
		return m, nil
	}
	if wire.Named(s.Format) == nil || !m.Speaks(s.Format) {
		return nil, fmt.Errorf("%s does not speak the %s format here; give its --provider the same formats as the coordinator's", s.Ref, s.Format)
	}
	return m.WithFormat(wire.Named(s.Format)), nil
}

func (c *Catalog) find(s Spec, mainRef, baseURL string) (m *Model, err error) {
	if s.Scripted {
		m = Silent()
		if s.Script != nil {
			m.script, err = script.Parse(s.Script)
		}
		return m, err
	}
	main, err := c.Resolve(mainRef, baseURL)
	if err != nil {
		return nil, err
	}
	return c.ResolveBeside(main, s.Ref, baseURL)
}
