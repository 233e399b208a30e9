package cluster

import "github.com/cavesson-dev/cavesson/internal/model/budget"

// maxLeases bounds what is remembered of a ticket's earlier holders.
const maxLeases = 100

// A tally counts what a ticket's leases have spent, each part once. The zero value has nowhere to charge it.
type tally struct {
	account *budget.Account
	journal func(usage, paid budget.Usage)

	leases map[string]budget.Usage // what each has paid
	// usage is the latest holder's, and paid that of them all.
	usage, paid budget.Usage
}

// add also takes the late report of a lease that has lost the ticket.
func (t *tally) add(lease string, s *spend, holds bool) error {
	before, known := t.leases[lease]
	if s == nil || !known && (!holds || len(t.leases) == maxLeases) {
		return nil
	} else if !known {
		before = s.Counted // an earlier coordinator's journal has that
	}
	if !s.Usage.Plausible() || !s.Paid.Plausible() || !s.Counted.Plausible() {
		return breached("it reported a spend that cannot be")
	}
	more := s.Paid.Since(before)
	tokens := more
	if tokens.ModelCalls = 0; !tokens.Plausible() { // an older report; only calls are ever taken back
		return nil
	}
	if t.leases == nil {
		t.leases = map[string]budget.Usage{}
	}
	if t.leases[lease] = s.Paid; holds {
		t.usage = s.Usage
	}
	t.paid.Add(more)
	if t.paid.ModelCalls = max(t.paid.ModelCalls, 0); more.Tokens() > 0 {
		if t.account.Charge(more); t.journal != nil {
			t.journal(t.usage, t.paid)
		}
	}
	return nil
}
