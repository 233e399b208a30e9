package evolution

import "github.com/cavesson-dev/cavesson/internal/model/budget"

// An Aim says what makes one candidate better than another.
type Aim struct {
	// LowestCost asks for the lowest cost at no worse a reward than the first seed's. Otherwise the aim is the best reward.
	LowestCost bool `json:"lowest_cost,omitempty"`
	// MaxMeanCost, unless it is zero, is the most that the winner's trials may cost on average.
	MaxMeanCost budget.USD `json:"max_mean_cost_usd,omitempty"`
}

// An Estimate is a mean with its standard deviation.
type Estimate struct {
	Mean float64 `json:"mean"`
	SD   float64 `json:"sd"`
}

// Worth is what a change, or a whole candidate, is believed to add on tasks that the proposer has not seen. The search chose by
// these figures, so only the final test can confirm them.
type Worth struct {
	Reward Estimate `json:"reward"`
	// Cost is a share of what the trials cost without it: 0.25 is a quarter more. It counts tokens if a price is unknown.
	Cost Estimate `json:"cost"`
	// Trials counts the training and validation trials that were played with the change, or by the candidate.
	Trials int `json:"trials"`
}
