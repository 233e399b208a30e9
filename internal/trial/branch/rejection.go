package branch

import "github.com/cavesson-dev/cavesson/abi"

// A ChanceRejection is one that the same request may not get again: of a tool call that the provider could not read, or by its
// moderation. It is graded, so it is shared like any reply. Otherwise those who follow would get a second draw that the recorded episode
// did not.
type ChanceRejection struct {
	Status  int
	Message string
}

// isChance reports whether a recorded rejection is a [ChanceRejection]. Only the tape can tell, so it is false for an episode without one.
func (m *matcher) isChance(rejection *abi.Error) bool {
	if m.chanceRejections == nil {
		m.chanceRejections = map[string]bool{}
		_ = eachRecord(m.dir, func(r tapeRecord) {
			if r.Reply != nil && r.Reply.ChanceRejection != nil {
				m.chanceRejections[r.Reply.ChanceRejection.Message] = true
			}
		})
	}
	return m.chanceRejections[rejection.Message]
}
