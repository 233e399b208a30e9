package sandbox

import (
	"errors"

	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// A History is what a fence remembers of its commands, apart from their files.
type History struct {
	Network egress.History `json:"network,omitzero"`
	Peaks   limit.Peaks    `json:"peaks,omitzero"`
	// SecondUser is that of the fence's Policy.
	SecondUser string `json:"second_user,omitempty"`
}

// History returns what the fence remembers so far. It fails if there is more, which [Fence.Continue] could not give to another fence.
func (f *Fence) History() (History, error) {
	report := f.guard.Report()
	if report.Exceeded != "" {
		return History{}, errors.New(report.Exceeded)
	}
	if err := report.Err(nil); err != nil {
		return History{}, err
	}
	if f.router.IsOnPrivateNetwork() {
		return History{}, errors.New("the fence shares a network with other containers")
	}
	if err := f.CheckNoIPC(); err != nil {
		return History{}, err
	}
	return History{Network: f.router.History(), Peaks: report.Peaks(), SecondUser: f.Policy().SecondUser}, nil
}

// Continue gives a fence in which nothing has run the history of another, which had the same configuration.
func (f *Fence) Continue(h History) {
	f.router.Continue(h.Network)
	f.guard.Continue(h.Peaks)
	f.NoteSecondUser(h.SecondUser)
}
