package run

import (
	"cmp"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Summary totals a run's results, those from before a resume too.
type Summary struct {
	Out      string   `json:"out"`
	Models   []string `json:"models"`
	Scripted bool     `json:"scripted"`
	Notice   string   `json:"notice,omitempty"`
	Planned  int      `json:"planned"`
	// Resumed counts the trials that already had a reward when the run was resumed.
	Resumed   int   `json:"resumed"`
	Harnesses []Row `json:"harnesses"`
	// Usage counts shared replies as if each trial had paid for them. Paid is what was really spent, failed tries included.
	Usage budget.Usage `json:"usage"`
	Paid  budget.Usage `json:"paid"`
	// Left counts the planned trials that have no result, and that no race has ruled out.
	Left           int  `json:"left"`
	MaxCostReached bool `json:"max_cost_reached"`
	// Stopped is the error that kept further trials from starting, if a model is down or has never answered.
	Stopped string `json:"stopped,omitempty"`
	// Race is nil unless the run is a race.
	Race *RaceSummary `json:"race,omitempty"`
	// FailedAgents counts the graded trials whose agent ended in a failure, which often means a mistake in the set-up.
	FailedAgents int `json:"failed_agents"`
	// FirstFailure is the reason of the first trial in FailedAgents, and FirstError that of the first trial in error.
	FirstFailure string `json:"first_failure,omitempty"`
	FirstError   string `json:"first_error,omitempty"`
}

// A RaceSummary says how a race ended.
type RaceSummary struct {
	Over bool `json:"over"`
	// Leaders are the best candidates, once the race is over. Winner is set only if there is exactly one leader.
	Leaders    []string `json:"leaders,omitempty"`
	Winner     string   `json:"winner,omitempty"`
	TrialsUsed int      `json:"trials_used"`
}

// A Row totals one candidate's results.
type Row struct {
	Harness string `json:"harness"`
	Trials  int    `json:"trials"`
	// Reward is the mean over trials that are not in error, faults included. It is nil if there are none.
	Reward *float64 `json:"reward"`
	// Dropped says that a race has ruled the candidate out. Partial says that the race left out some of its trials.
	Dropped bool         `json:"dropped,omitempty"`
	Partial bool         `json:"partial,omitempty"`
	Faults  int          `json:"faults"`
	Errors  int          `json:"errors"`
	Usage   budget.Usage `json:"usage"`
	Paid    budget.Usage `json:"paid"`

	sum float64
}

func newSummary(p *Plan) *Summary {
	s := &Summary{Out: p.secrets.Redact(p.Out), Planned: p.Trials(), Left: p.Trials()}
	for _, m := range p.Models {
		s.Models = append(s.Models, m.Ref)
		if m.Scripted {
			s.Scripted, s.Notice = true, runfolder.ScriptedNotice
		}
	}
	for _, c := range p.candidates {
		s.Harnesses = append(s.Harnesses, Row{Harness: c.Label})
	}
	return s
}

func (s *Summary) addRace(c *runfolder.Course) {
	if c == nil {
		return
	}
	s.Race = &RaceSummary{Over: c.Over, Leaders: c.Leaders, TrialsUsed: s.Planned - s.Left}
	if len(c.Leaders) == 1 {
		s.Race.Winner = c.Leaders[0]
	}
	each := s.Planned / len(s.Harnesses)
	for i := range s.Harnesses {
		row := &s.Harnesses[i]
		row.Dropped = c.Dropped[row.Harness]
		row.Partial = row.Trials < each
		if row.Dropped || c.Over {
			s.Left -= each - row.Trials
		}
	}
}

// Rewards are multiplied by scale before they are summed, so that huge ones cannot overflow. A power of two loses no precision.
const scale = 0x1p-32

func (s *Summary) add(c cell, r *trial.Result) {
	row := &s.Harnesses[c.Candidate]
	row.Trials++
	row.Usage.Add(r.Usage)
	row.Paid.Add(r.Paid)
	s.Usage.Add(r.Usage)
	s.Left--
	if r.Status == trial.Error {
		row.Errors++
		s.FirstError = cmp.Or(s.FirstError, r.Reason)
		return
	}
	if r.AgentFailed {
		s.FailedAgents++
		s.FirstFailure = cmp.Or(s.FirstFailure, r.Reason)
	}
	if r.Status == trial.HarnessFault {
		row.Faults++
	}
	row.sum += *r.Reward * scale
	row.Reward = new(row.sum / float64(row.Trials-row.Errors) / scale)
}

// Errors counts the trials that are in error.
func (s *Summary) Errors() (n int) {
	for _, row := range s.Harnesses {
		n += row.Errors
	}
	return n
}
