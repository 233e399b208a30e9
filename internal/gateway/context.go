package gateway

import (
	"github.com/cavesson-dev/cavesson/internal/digest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Context identifies the prompts and tools of the agent's first call, after the harness's edits. It is empty until then.
func (g *Gateway) Context() string {
	if d := g.context.Load(); d != nil {
		return *d
	}
	return ""
}

// contextDigest leaves out the model's name, its parameters and the agent's identifiers, which are no part of a prompt.
func contextDigest(format wire.Format, body string) string {
	r, err := format.Parse(body)
	if err != nil {
		return digest.Of(body)
	}
	parts := []string{r.System}
	for _, m := range r.Messages {
		parts = append(parts, m.Raw)
	}
	for _, t := range r.Tools {
		parts = append(parts, t.Raw)
	}
	return digest.Of(parts...)
}
