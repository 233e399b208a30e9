package egress

import "slices"

// A History is what a fence's router and proxy remember.
type History struct {
	Connections []Connection `json:"connections,omitempty"`
	// Resolved has the names that were given stand-in addresses, in order. A program may have printed or saved such an address.
	Resolved []string `json:"resolved,omitempty"`
}

// History returns what the router remembers so far.
func (r *Router) History() History {
	h := History{Connections: r.Proxy.Connections()}
	s := &r.standIns
	s.mu.Lock()
	defer s.mu.Unlock()
	for address := standInRange.Addr().Next(); len(h.Resolved) < len(s.byAddress); address = address.Next() {
		h.Resolved = append(h.Resolved, s.byAddress[address])
	}
	return h
}

// Continue gives a router that has served nothing yet the history of another, which had the same rules.
func (r *Router) Continue(h History) {
	for _, name := range h.Resolved {
		r.standIns.address(name)
	}
	if r.Proxy == nil {
		return
	}
	r.Proxy.mu.Lock()
	defer r.Proxy.mu.Unlock()
	r.Proxy.record = slices.Clone(h.Connections)
}

// IsOnPrivateNetwork reports whether the fence shares a network with other fences.
func (r *Router) IsOnPrivateNetwork() bool { return r.private != nil }
