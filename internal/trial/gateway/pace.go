package gateway

import "sync/atomic"

// A Pace is what the gateways of a run tell each other, and the run, of rate limits. A nil one counts nothing.
type Pace struct{ limited, answered atomic.Int64 }

// Limited counts the tries that met a rate limit.
func (p *Pace) Limited() int64 { return p.limited.Load() }

func (p *Pace) answers() int64 {
	if p == nil {
		return 0
	}
	return p.answered.Load()
}

func (p *Pace) note(t *try) {
	switch {
	case p == nil:
	case t.err == nil:
		p.answered.Add(1)
	case t.limited():
		p.limited.Add(1)
	}
}
