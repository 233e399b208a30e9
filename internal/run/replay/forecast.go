package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Forecast says what a harness would do in the episodes of recorded runs, and what a real run of it would cost.
type Forecast struct {
	Harness       string `json:"harness"`
	HarnessDigest string `json:"harness_digest"`
	// Episodes counts the combinations of task, repetition, agent and model that have a trial to follow.
	Episodes int `json:"episodes"`
	// Acts counts the episodes in which the harness does anything that the bare agent would not, and NeverActs those in which it does
	// not. In the Unknown ones it leaves every recorded trial, or faults, before it has acted.
	Acts      int `json:"acts"`
	NeverActs int `json:"never_acts"`
	Unknown   int `json:"unknown"`
	// Faults counts the episodes in which it faults, and Free those in which it agrees with a recorded trial to the end.
	Faults int `json:"faults"`
	Free   int `json:"free"`
	// LeftOut counts the trials that were not replayed: those in error, and those whose episode never began.
	LeftOut int `json:"left_out"`
	// Needs lists the harness's effects that a recorded run did not grant.
	Needs []abi.Effect `json:"needs,omitempty"`
	// WithoutMemory counts the episodes in which a harness that learns was given an empty memory.
	WithoutMemory int `json:"without_memory,omitempty"`

	// Paid estimates what the harness would pay for beside the recorded trials: what they used after it parts from them.
	// Unshared adds what they used before.
	Paid     budget.Usage `json:"paid"`
	Unshared budget.Usage `json:"unshared"`
	// Apportioned is true if some trace does not record its turns' costs, which were then worked out from its tokens and its total.
	Apportioned bool `json:"apportioned"`

	Details []Detail `json:"details"`
}

// A Detail is the forecast for one episode.
type Detail struct {
	Task  string `json:"task"`
	Rep   int    `json:"rep"`
	Agent string `json:"agent"`
	Model string `json:"model"`
	// Follows is the candidate whose trial the harness would follow, and Trial is that trial's folder.
	Follows string `json:"follows"`
	Trial   string `json:"trial"`
	// FirstAct is the first thing that the harness does, even if that candidate did the same. Parting is where it leaves the trial.
	// If it faults there, Fault is the same as Parting. Each is nil if there is none.
	FirstAct *Act         `json:"first_act"`
	Parting  *Act         `json:"parting"`
	Fault    *Act         `json:"fault"`
	Paid     budget.Usage `json:"paid"`
}

// ErrUnfit means that a harness cannot be replayed on a folder, through no failure of Cavesson's.
var ErrUnfit = errors.New("there is no forecast")

// Runs replays a harness on every episode in dir, which [HoldsRuns]. It calls no model and runs no command.
func Runs(ctx context.Context, dir string, h Harness) (*Forecast, error) {
	history, err := readHistory(dir)
	if err != nil {
		return nil, err
	}
	if len(history.cells) == 0 {
		return nil, fmt.Errorf("%w: %s has no trial that ended with a reward; finish it with --resume, or name another run", ErrUnfit, dir)
	}
	f := &Forecast{Harness: runfolder.Bare, HarnessDigest: h.digest(), Episodes: len(history.cells), LeftOut: history.leftOut}
	if h.Module != nil {
		f.Harness = h.Module.Name()
	}
	for _, folder := range history.folders {
		f.noteNeeds(folder, h.manifest())
	}
	paths, err := choosePaths(ctx, history.cells, h)
	if err != nil {
		return nil, err
	}
	for i, p := range paths {
		if err := f.checkHooks(p, h.manifest()); err != nil {
			return nil, err
		}
		f.add(p)
		if h.lacksMemory(history.cells[i]) {
			f.WithoutMemory++
		}
	}
	return f, nil
}

// checkHooks refuses a harness that a run would refuse, since the agent of a trial does not fire one of its hooks.
func (f *Forecast) checkHooks(p *path, m *abi.Manifest) error {
	for _, hook := range m.Hooks {
		if p.agentHooks != nil && hook != abi.HookLearn && !slices.Contains(p.agentHooks, hook) {
			return fmt.Errorf("%w: %s needs the %v hook, which the agent %s does not fire; name a run of another agent", ErrUnfit, f.Harness, hook, p.trial.Agent)
		}
	}
	return nil
}

// noteNeeds notes the harness's effects that a run did not grant.
func (f *Forecast) noteNeeds(run *runfolder.Folder, m *abi.Manifest) {
	for _, effect := range m.Effects {
		if !slices.Contains(run.Grant, effect) && !slices.Contains(f.Needs, effect) {
			f.Needs = append(f.Needs, effect)
		}
	}
}

func (f *Forecast) add(p *path) {
	switch {
	case p.firstAct != nil:
		f.Acts++
	case p.parting == nil:
		f.NeverActs++
	default:
		f.Unknown++
	}
	if p.fault != nil {
		f.Faults++
	}
	if p.parting == nil {
		f.Free++
	}
	f.Paid.Add(p.rest)
	f.Unshared.Add(usageAfter(p.shared, budget.Usage{}))
	f.Unshared.Add(p.rest)
	f.Apportioned = f.Apportioned || p.apportioned
	t := p.trial
	f.Details = append(f.Details, Detail{
		Task: t.Task, Rep: t.Rep, Agent: t.Agent, Model: t.Model, Follows: t.Harness, Trial: t.dir,
		FirstAct: p.firstAct, Parting: p.parting, Fault: p.fault, Paid: p.rest,
	})
}
