package branch

import "github.com/cavesson-dev/cavesson/abi"

// A BadCall is a provider's rejection of a tool call that the model wrote and it could not read. That is the model's draw, and it is
// graded, so it is shared like any reply. Otherwise those who follow would get a second draw that the recorded episode did not.
type BadCall struct {
	Status  int
	Message string
}

// isBadCall reports whether a recorded rejection is a [BadCall]. Only the tape can tell, so it is false for an episode without one.
func (m *matcher) isBadCall(rejection *abi.Error) bool {
	if m.badCalls == nil {
		m.badCalls = map[string]bool{}
		_ = eachRecord(m.dir, func(r tapeRecord) {
			if r.Reply != nil && r.Reply.BadCall != nil {
				m.badCalls[r.Reply.BadCall.Message] = true
			}
		})
	}
	return m.badCalls[rejection.Message]
}
