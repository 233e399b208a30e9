package replay

import (
	"context"
	"fmt"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A path is how far a harness gets on one recorded trial.
type path struct {
	trial *recorded
	// firstAct is the first thing that the harness does, whether or not the recorded one did it too. parting is where it leaves the
	// trial, and fault is set if it does so by faulting. Each may be nil.
	firstAct, parting, fault *Act
	records                  int // how many it got through
	// shared is what the trial had used by then, and rest what the harness would pay for: as much as the trial went on to use.
	shared, rest budget.Usage
	apportioned  bool
	agentHooks   []abi.Hook // those that the trial's agent fires
}

// progress returns the part of the harness's episode that it would share, from 0 to 1.
func (p *path) progress() float64 {
	if p.parting == nil {
		return 1
	}
	return float64(p.shared.Tokens()) / float64(p.shared.Tokens()+p.rest.Tokens()+1)
}

// isLonger reports whether p agrees with its trial for longer than q does.
func (p *path) isLonger(q *path) bool {
	return q.parting != nil && (p.parting == nil || p.records > q.records)
}

// follow plays each step of a trial of the cell to a candidate, until it parts from the record.
func (c *cell) follow(ctx context.Context, t *recorded, candidate branch.Candidate) (*path, error) {
	w, steps := &watcher{path: &path{trial: t}, events: map[int]Act{}}, trial.EpisodeDirs(t.dir)
	if candidate.Module != nil {
		w.tools = candidate.Module.Manifest().Tools
	}
	for i, dir := range steps {
		if len(steps) > 1 {
			w.step = i + 1
		}
		w.meter.beginStep()
		course, err := branch.Watch(ctx, dir, candidate, w.see)
		if err != nil {
			return nil, fmt.Errorf("replaying %s: %w", dir, err)
		}
		if course.Parting != nil {
			w.shared, w.apportioned = w.meter.used(t.Usage, t.price())
			if goesOn := w.part(course.Parting, i == len(steps)-1); goesOn {
				w.rest = usageAfter(c.fullUsage(t), w.shared)
			}
			return w.path, nil
		}
	}
	w.shared = usageAfter(t.Usage, budget.Usage{})
	return w.path, nil
}

// A watcher fills in a path from the records that a harness gets through.
type watcher struct {
	*path
	meter  meter
	tools  []abi.Tool // those of the harness's manifest
	step   int
	events map[int]Act // the place of the latest event, of the episode (0) and of each attempt
	latest Act         // what the harness has done last
}

func (w *watcher) see(attempt int, r *trace.Record) {
	w.records++
	w.meter.see(attempt, r)
	if r.SubAgent != nil { // what a sub-agent's instance does is placed at the hook that started it
		r = r.SubAgent
	} else if e := r.Event; e != nil {
		w.events[attempt] = Act{Step: w.step, Attempt: attempt, Hook: e.Hook, Turn: e.Turn, Command: excerpt(commandOf(e))}
		if e.Start != nil {
			w.agentHooks = e.Start.Hooks
		}
		return
	}
	w.latest = w.events[attempt]
	var tools []abi.Tool
	if w.latest.Hook == abi.HookStart {
		tools = w.tools
	}
	kind, text := describe(r, tools)
	w.latest.Kind, w.latest.Text = kind, excerpt(text)
	if kind != "" && r.Fault == nil && w.firstAct == nil {
		w.firstAct = new(w.latest)
	}
}

// part notes where and why the path ends. It reports whether the harness's trial would go on from there.
func (w *watcher) part(parting *branch.Parting, lastStep bool) (goesOn bool) {
	w.parting = new(w.events[parting.Attempt])
	switch parting.Cause {
	case branch.Clock:
		w.parting.Kind = "has more time left, or less"
	case branch.Failure:
		w.parting.Kind = "goes on where the trial failed"
	case branch.Faults:
		w.parting, w.fault = new(w.latest), new(w.latest)
		return false
	case branch.Acts:
		w.parting = new(w.latest)
		if w.latest.Kind == "" {
			w.parting.Kind = "does nothing where the trial's harness acted"
			if parting.Recorded.Fault != nil {
				w.parting.Kind = "goes on where the trial's harness faulted"
			}
		}
		ends := orEmpty(parting.Act.Decision).End != nil
		return !ends || parting.Attempt != 0 || parting.InSubAgent || !lastStep
	}
	return true
}
