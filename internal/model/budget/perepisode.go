package budget

import (
	"encoding/json"
	"time"
)

// PerEpisode is the budget that the operator gives each episode. It goes whole from the flags into run.json, and
// through [PerEpisode.Limits] into every episode. A field that is zero sets no limit.
type PerEpisode struct {
	MaxModelCalls int   `json:"max_model_calls"`
	MaxTokens     int64 `json:"max_tokens"`
	// Timeout, unless zero, takes the place of the task's own time.
	Timeout        Timeout `json:"timeout_ms,omitempty"`
	MaxEpisodeCost USD     `json:"max_episode_cost_usd,omitempty"`
}

// Limits returns the limits of one episode, which is paid for from account. That may be nil.
func (p PerEpisode) Limits(account *Account) Limits {
	return Limits{ModelCalls: p.MaxModelCalls, Tokens: p.MaxTokens, Time: time.Duration(p.Timeout), Cost: p.MaxEpisodeCost, Account: account}
}

// A Timeout is a duration that JSON holds in milliseconds.
type Timeout time.Duration

// Milliseconds returns the timeout as JSON holds it.
func (t Timeout) Milliseconds() int64 { return time.Duration(t).Milliseconds() }

// MarshalJSON implements [json.Marshaler].
func (t Timeout) MarshalJSON() ([]byte, error) { return json.Marshal(t.Milliseconds()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Timeout) UnmarshalJSON(data []byte) error {
	var ms int64
	err := json.Unmarshal(data, &ms)
	*t = Timeout(time.Duration(ms) * time.Millisecond)
	return err
}
