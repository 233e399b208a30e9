package run

import (
	"cmp"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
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
	// Doubts counts, for each flag, the passes that it puts in doubt. Notes counts the trials that have each of the other flags.
	Doubts map[string]int `json:"doubts"`
	Notes  map[string]int `json:"notes"`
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
	// Doubtful counts the passes that a flag puts in doubt, and CountedReward is Reward with each of those as 0.
	Doubtful      int      `json:"doubtful"`
	CountedReward *float64 `json:"counted_reward"`
	// DiscardedTries counts the tries that ended in error and were made again.
	DiscardedTries int `json:"discarded_tries"`

	sum, countedSum float64
}

func newSummary(p *Plan) *Summary {
	s := &Summary{Out: p.secrets.Redact(p.Out), Planned: p.Trials(), Left: p.Trials()}
	s.Doubts, s.Notes = map[string]int{}, map[string]int{}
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
		} else {
			s.Left -= c.Skipped()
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
	row.DiscardedTries += r.DiscardedTries()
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
	row.countedSum += r.CountedReward() * scale
	rewards := float64(row.Trials - row.Errors)
	row.Reward, row.CountedReward = new(row.sum/rewards/scale), new(row.countedSum/rewards/scale)
	for _, flag := range audit.Notes(r.Flags, r.Doubts) {
		s.Notes[flag]++
	}
	if r.Doubtful() {
		row.Doubtful++
		for _, flag := range r.Doubts {
			s.Doubts[flag]++
		}
	}
}

// Errors counts the trials that are in error.
func (s *Summary) Errors() (n int) {
	for _, row := range s.Harnesses {
		n += row.Errors
	}
	return n
}
