package model

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A Spec names a model to another machine. It holds no key and no address.
type Spec struct {
	Ref string
	// Format is empty if it depends on the address, which each machine has for itself.
	Format   string
	Price    *price.Price
	Traits   price.Traits
	Scripted bool
	Script   []byte
	// Answered says that the model has answered in this run, so that a machine which joins during an outage waits it out.
	Answered bool
}

// Spec describes m.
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

// Open returns the model of a spec, with this machine's key and address. baseURL moves the provider of the model mainRef.
func (c *Catalog) Open(s Spec, mainRef, baseURL string) (*Model, error) {
	m, err := c.find(s, mainRef, baseURL)
	if err != nil {
		return nil, err
	}
	m.Ref, m.Price, m.Traits = s.Ref, s.Price, s.Traits
	if s.Answered { // at this machine's address, the context may still be too small for an agent
		m.Health.NoteSmallAnswer()
	}
	if s.Format == "" {
		return m, nil
	}
	if wire.Named(s.Format) == nil || !m.Speaks(s.Format) {
		return nil, fmt.Errorf("%s does not speak the %s format here; give its --provider the same formats as the coordinator's", s.Ref, s.Format)
	}
	return m.In(wire.Named(s.Format)), nil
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
	return c.Beside(main, s.Ref, baseURL)
}
