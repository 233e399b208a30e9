package evolve

import (
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Phase is a stage of an evolution.
type Phase string

// The phases, in order.
const (
	Seeding   Phase = "seed"     // The first seed plays the training tasks.
	Searching Phase = "search"   // Proposals take turns with trials.
	Deciding  Phase = "deciding" // The proposals are over, and the rest of the budget goes to the changes that are still in doubt.
	Testing   Phase = "test"     // The best candidate and the seed play the test split.
)

// Progress is how an evolution stands, for [Options.Watch].
type Progress struct {
	Phase Phase
	// Doing says what is under way, as in "c4 plays 24 training trials".
	Doing string
	// State is a copy, which the receiver may keep.
	State *evolution.State
	// Proposals counts those that are finished.
	Proposals, Iterations int
	// Trials counts those that are finished. MaxTrials, MaxCost and MaxTime are zero if there is no such limit.
	Trials, MaxTrials int
	Spent             *budget.USD // It is nil if a price is unknown.
	MaxCost           budget.USD
	Elapsed, MaxTime  time.Duration
	// TrialsToCome is how many more trials are likely, those of the final test included.
	TrialsToCome int
}
