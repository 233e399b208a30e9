package atif

import (
	"cmp"
	"fmt"
	"io"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

const notes = "Steps hold what the model saw, after the harness's edits; extra holds the originals. " +
	"The totals include sub-agents, side requests and the harness's own model calls."

// Build returns a valid trajectory for any trace, also a cut or empty one. It fails only if reading does.
func Build(trace io.Reader, info Info) (*Trajectory, error) {
	s, err := transcript.Read(trace)
	if err != nil {
		return nil, fmt.Errorf("reading the trace: %w", err)
	}
	agent := Agent{Name: cmp.Or(info.Agent, "unknown"), Version: cmp.Or(info.Version, "unknown"), Model: info.Model}
	agent.Extra.set(s.Harness != "", "harness", s.Harness)
	root := &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: abi.MainConversation, Agent: agent, Notes: notes}
	byName, ids := map[string]*Trajectory{abi.MainConversation: root}, callIDs{}
	for _, e := range s.Entries {
		step := ids.step(e)
		if step == nil {
			continue
		}
		t := byName[e.Conversation]
		if t == nil {
			t = &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: fmt.Sprint(len(byName) + 1), Agent: agent}
			t.Extra.set(true, "conversation", e.Conversation)
			byName[e.Conversation], root.Others = t, append(root.Others, t)
		}
		t.add(step)
	}
	if len(root.Steps) == 0 { // the format wants one
		root.add(&Step{Source: "system", Extra: Extra{"placeholder": true}})
	}
	root.conclude(s, info)
	return root, nil
}

func (t *Trajectory) add(s *Step) {
	t.Steps = append(t.Steps, s)
	s.ID = len(t.Steps)
}

func (t *Trajectory) conclude(s *transcript.Transcript, info Info) {
	u := info.Usage
	t.FinalMetrics = &FinalMetrics{u.InputTokens, u.OutputTokens, u.CachedTokens, nil, len(t.Steps), Extra{"model_calls": u.ModelCalls}}
	if cost, known := u.Cost(); known {
		t.FinalMetrics.Cost = &cost
	}
	t.Extra.set(s.End != nil, "end", s.End)
	t.Extra.set(s.Damage != "", "trace_damage", s.Damage)
	for _, e := range s.Entries {
		t.Extra.set(e.Fault != nil, "fault", e.Fault)
	}
}
