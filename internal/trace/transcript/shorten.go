package transcript

import (
	"cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A transcript is held in memory, and a harness's effects can make a trace of several gigabytes. So past maxWholeBytes of a trace, only
// the start of each effect, and of what was sent for one call only, is kept. The conversation itself is always whole.
const (
	maxWholeBytes  = 256 << 20
	shortTextBytes = 200
)

func shorten(r *trace.Record) {
	r = cmp.Or(r.SubAgent, r)
	switch {
	case r.EffectCall != nil:
		if c := r.EffectCall.Model; c != nil {
			c.Messages, c.Tools = lastText(c.Messages), nil
		}
		if c := r.EffectCall.Agent; c != nil {
			c.Tools = nil
		}
		secret.Clean(r.EffectCall, textStart)
		detach(r.EffectCall)
	case r.EffectReply != nil:
		secret.Clean(r.EffectReply, textStart)
		detach(r.EffectReply)
	case r.Decision != nil && r.Decision.BeforeModel != nil:
		d := r.Decision.BeforeModel
		short := abi.BeforeModelDecision{AppendOnce: lastText(d.AppendOnce), System: d.System, AppendSystem: d.AppendSystem}
		secret.Clean(&short, textStart)
		short.Edits, short.Append, short.Params = d.Edits, d.Append, d.Params
		*d = short
		detach(r.Decision)
	}
}

func lastText(messages []abi.Message) []abi.Message {
	if len(messages) == 0 {
		return nil
	}
	last := messages[len(messages)-1]
	return []abi.Message{{Role: last.Role, Text: last.Text}}
}

func textStart(text string) string {
	if len(text) <= shortTextBytes {
		return text
	}
	return text[:shortTextBytes] + "... (the rest is in " + trace.File + ")"
}

// detach gives m memory of its own. The strings of a decoded message point into its encoding, and would keep all of it alive.
func detach(m interface {
	Append([]byte) []byte
	Decode([]byte) error
}) {
	_ = m.Decode(m.Append(nil)) // cannot fail, since these bytes were just encoded
}
