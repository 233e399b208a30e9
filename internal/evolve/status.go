package evolve

import (
	"fmt"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A status is the part of [Progress] that the state does not hold.
type status struct {
	mu         sync.Mutex
	phase      Phase
	doing      string
	unfinished map[string]int // for each run, the trials that the state counts, and that have yet to finish

	watching sync.Mutex // keeps the calls of Watch apart, and in order
}

func (s *status) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
}

func (s *status) setPhase(phase Phase) { s.change(func() { s.phase = phase }) }

func (s *status) setUnfinished(run string, trials int) {
	s.change(func() {
		if s.unfinished == nil {
			s.unfinished = map[string]int{}
		}
		s.unfinished[run] = max(trials, 0)
	})
}

func (s *status) setDoing(format string, args ...any) {
	s.change(func() { s.doing = fmt.Sprintf(format, args...) })
}

// report tells [Options.Watch] how things stand.
func (e *Evolution) report() {
	if e.Watch == nil {
		return
	}
	e.status.watching.Lock()
	defer e.status.watching.Unlock()
	p := Progress{State: e.snapshot(), Iterations: e.Iterations, MaxTrials: e.MaxTrials, Spent: e.spent(), MaxCost: e.MaxCost, MaxTime: e.MaxTime}
	e.status.change(func() {
		p.Phase, p.Doing = e.status.phase, e.status.doing
		for _, trials := range e.status.unfinished {
			p.TrialsToCome += trials
		}
	})
	p.Trials = max(p.State.TrialsUsed()-p.TrialsToCome, 0)
	p.Elapsed = time.Duration(p.State.ElapsedMS) * time.Millisecond
	for _, c := range p.State.Candidates {
		if c.Origin == evolution.Proposed && c.Status.Settled() {
			p.Proposals++
		}
	}
	if p.Phase != Testing {
		p.TrialsToCome += int(max(min(e.budget().Left(), 1e9), 0)) + e.trialsNeeded(task.Test, 2)
	} else if p.State.Trials[evolution.TestRun(len(p.State.Openings))] == 0 { // The test's trials are not counted yet.
		p.TrialsToCome = e.trialsNeeded(task.Test, 2)
	}
	e.Watch(p)
}
