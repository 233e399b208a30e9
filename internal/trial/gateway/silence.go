package gateway

import (
	"fmt"
	"time"
)

// A stall is a try that was given up because the provider had been silent for this long.
type stall time.Duration

func (s stall) Error() string {
	return fmt.Sprintf("no answer for %v", time.Duration(s).Round(time.Second/10))
}

// silence is how long a try waits for the provider's headers, and then for each part of the reply.
type silence struct{ first, later time.Duration }

// silenceAllowed returns the deadlines of a try after so many stalls. They double with each, so that a reply which is
// only slow gets through.
func (g *Gateway) silenceAllowed(c *call, stalls int) silence {
	least := g.cfg.Retry.Silent
	// A whole reply is silent until its end, and a model may think in silence within a stream. The default for both is
	// 10 minutes, as in the vendors' SDKs. A stream's headers come at once from most servers.
	s := silence{first: 20 * least, later: 20 * least}
	streamed := c.Stream && !c.model.Health.RefusesStreams()
	if streamed {
		s.first = max(2*least, 2*c.model.Health.SlowestStart())
	}
	// A reply that comes after the episode's time is of no use, except to show that the wait was no stall.
	useful := max(time.Duration(g.cfg.Budget.Left().TimeMS)*time.Millisecond, least)
	doublings := min(stalls, 2)
	allowed := silence{min(s.first, useful) << doublings, min(s.later, useful) << doublings}
	if stalls >= 2 { // it may be no stall but long thinking, which must end as the episode's own time and not as an error
		allowed = silence{max(allowed.first, s.first), max(allowed.later, s.later)}
	}
	return allowed
}
