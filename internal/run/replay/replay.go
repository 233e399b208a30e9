// Package replay fires recorded events at a harness again, with no agent or model. [Trial] checks that a harness does what one trial
// recorded. [Runs] forecasts where it would act in all the episodes of a run, and [Shares] what several harnesses would share.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// A Report is the outcome of a replay.
type Report struct {
	Harness string `json:"harness"`
	// Step is the last step that was replayed, counting from 1. It is 0 for a trial without steps.
	Step int `json:"step,omitempty"`
	// Attempt is the attempt in which the difference was found, counting from 1. It is 0 for the main episode.
	Attempt int `json:"attempt,omitempty"`
	// Events counts the events that were replayed, including any that differs.
	Events int   `json:"events"`
	Fuel   int64 `json:"fuel"`
	// FuelCompared is true if the fuel (the metered work) had to match too, as it must with the same module and version of metering.
	FuelCompared bool        `json:"fuel_compared"`
	Difference   *Difference `json:"difference"`
}

// A Difference is the first event at which the harness does not do what was recorded.
type Difference struct {
	Line int      `json:"line"` // the event's line in the trace
	Hook abi.Hook `json:"hook"`
	Turn uint32   `json:"turn"`
	// What names the part that differs: "tools", "effect", "decision" or "fuel".
	What     string `json:"what"`
	Recorded any    `json:"recorded"`
	Replayed any    `json:"replayed"`
}

// ErrNoTrial means that a folder holds no trace.
var ErrNoTrial = errors.New("name a trial's folder, such as RUN/trials/HARNESS/TASK/1, or a run's")

// Trial replays the trial in dir, step by step and with each step's attempts, up to the first difference. It uses the harness
// named by with or, if that is empty, the module that the trial's run has kept.
func Trial(ctx context.Context, b *build.Builder, dir, with string) (all Report, err error) {
	for _, part := range episode.Parts(trial.EpisodeDirs(dir)) {
		before := all
		all, err = replayEpisode(ctx, b, part.Dir, with)
		all.Step = part.Step
		all.Events += before.Events
		all.Fuel += before.Fuel
		if err != nil || all.Difference != nil {
			all.Attempt = part.Attempt
			return all, err
		}
	}
	return all, nil
}

// Repeats reports whether m does what was recorded throughout the trial in dir. It is false if a trace cannot be read.
func Repeats(ctx context.Context, m *host.Module, dir string) bool {
	for _, part := range episode.Parts(trial.EpisodeDirs(dir)) {
		from, err := branch.OpenPlayer(part.Dir)
		if err != nil {
			return false
		}
		report, err := check(ctx, from, m)
		from.Close()
		if err != nil || report.Difference != nil {
			return false
		}
	}
	return true
}

func replayEpisode(ctx context.Context, b *build.Builder, dir, with string) (Report, error) {
	from, err := branch.OpenPlayer(dir)
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		if _, noResult := os.Stat(filepath.Join(dir, trial.ResultFile)); noResult != nil || !errors.Is(err, fs.ErrNotExist) {
			return Report{}, fmt.Errorf("%w; %w", err, ErrNoTrial)
		}
		return Report{}, fmt.Errorf("this trial's episode never began, and its %s says why; after a fault in learn, replay the batch's folder under learning/", trial.ResultFile)
	}
	if err != nil {
		return Report{}, err
	}
	defer from.Close()
	var h *build.Harness
	switch {
	case with == runfolder.Bare || with == "" && from.Header().HarnessDigest == "":
		return check(ctx, from, nil)
	case with != "":
		h, err = b.Load(ctx, with)
	default:
		h, err = loadRecorded(ctx, b, dir, from.Header())
	}
	if err != nil {
		return Report{}, err
	}
	defer h.Close()
	return check(ctx, from, h.Module)
}

// loadRecorded loads the module that made a trace, with the limits that it had then.
func loadRecorded(ctx context.Context, b *build.Builder, dir string, header *trace.Header) (*build.Harness, error) {
	file, err := findModule(dir, header.HarnessDigest)
	if err != nil {
		return nil, err
	}
	h, err := b.LoadWith(ctx, host.Config{Name: header.Harness, Limits: *orEmpty(header.Limits)}, file)
	if err == nil && h.Digest() != header.HarnessDigest {
		return nil, errors.Join(fmt.Errorf("%s is not the module that the trial ran; restore it, or name a harness with --with", file), h.Close())
	}
	return h, err
}

// findModule returns the run's copy of a module. It searches 8 folders up from dir, the depth of the most deeply nested episode.
func findModule(dir, digest string) (string, error) {
	for range 8 {
		dir += "/.." // filepath.Join would drop the last element, which is wrong if that is a link
		above, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", err
		}
		if _, err := os.Stat(runfolder.ModuleFile(above, digest)); err == nil {
			return runfolder.ModuleFile(above, digest), nil
		}
	}
	return "", fmt.Errorf("the trial's module is not at %s; leave the trial in its run's folder, or name the harness with --with", runfolder.ModuleFile("RUN", digest))
}

// A checker compares what a harness does with one trace. With the recorded module, everything must match. With another, only what
// would reach the agent or the workspace counts: not notes, and not fuel.
type checker struct {
	*branch.Player
	sameModule bool
	report     Report
}

// check replays the player's trace on m, which is nil for the bare agent. Unlike [branch.Match], it gives the harness the recorded
// clock and memory, and goes on through recorded errors.
func check(ctx context.Context, p *branch.Player, m *host.Module) (Report, error) {
	c := &checker{Player: p, report: Report{Harness: runfolder.Bare}}
	if m != nil {
		h := p.Header()
		c.report.Harness, c.sameModule = m.Name(), m.Digest() == h.HarnessDigest
		c.report.FuelCompared = c.sameModule && h.Metering == host.MeteringVersion && h.Format == trace.Format
	}
	if err := p.Start(m); err != nil {
		return c.report, err
	}
	p.OnSubAgent = c.subAgent
	err := c.play(ctx)
	return c.report, err
}

// play fires the player's events up to its end, or to the first difference.
func (c *checker) play(ctx context.Context) error {
	for c.report.Difference == nil {
		r, err := c.Next()
		if err != nil || r.End != nil {
			return err
		}
		if r.Event == nil {
			continue
		}
		line := c.Line()
		d, err := c.fire(ctx, r.Event)
		if errors.Is(err, branch.ErrCutOff) || errors.Is(err, errDiffers) {
			break
		}
		if err != nil {
			return err
		}
		c.report.Events++
		if d != nil {
			d.Line, d.Hook, d.Turn = line, r.Event.Hook, r.Event.Turn
			c.report.Difference = d
		}
	}
	return nil
}

// errDiffers stops a hook in whose sub-agent a difference has been found.
var errDiffers = errors.New("the sub-agent's instance differs from the record")

// subAgent is the player's OnSubAgent.
func (c *checker) subAgent(ctx context.Context, sub *branch.Player) error {
	outer := c.Player
	c.Player = sub
	err := c.play(ctx)
	c.Player = outer
	if err == nil && c.report.Difference != nil {
		return errDiffers
	}
	return err
}

// fire fires one event at the harness. It returns nil if the harness does what the trace recorded.
func (c *checker) fire(ctx context.Context, e *abi.Event) (*Difference, error) {
	if recorded := orEmpty(c.Header().Manifest).Tools; e.Hook == abi.HookStart && !slices.Equal(recorded, c.Manifest.Tools) {
		return &Difference{What: "tools", Recorded: recorded, Replayed: c.Manifest.Tools}, nil
	}
	// A call that was stopped by the episode's end or by the wall-clock limit is not replayed, since it might never return.
	if next := c.Recorded(e.Hook); next.End != nil || next.Fault != nil && next.Fault.Kind == host.FaultTimeout {
		return nil, branch.ErrCutOff
	}
	got, want, err := c.Fire(ctx, e)
	if err != nil {
		return nil, err
	}
	c.report.Fuel += got.Fuel
	switch {
	case got.EffectCall != nil && want.EffectCall == nil:
		return &Difference{What: "effect", Replayed: got.EffectCall}, nil
	case want.End != nil:
		return nil, branch.ErrCutOff
	case want.EffectCall != nil:
		return &Difference{What: "effect", Recorded: want.EffectCall, Replayed: payload(got)}, nil
	case !c.sameOutcome(e.Hook, got, want):
		return &Difference{What: "decision", Recorded: payload(want), Replayed: payload(got)}, nil
	case c.report.FuelCompared && want.Fuel != got.Fuel:
		return &Difference{What: "fuel", Recorded: want.Fuel, Replayed: got.Fuel}, nil
	}
	return nil, nil
}

func (c *checker) sameOutcome(hook abi.Hook, got, want *trace.Record) bool {
	if got.Fault != nil && want.Fault != nil {
		return got.Fault.Kind == want.Fault.Kind
	}
	return c.SameAct(hook, got, want) && (!c.sameModule || bytes.Equal(got.Decision.Append(nil), want.Decision.Append(nil)))
}

// payload returns the effect's call, the fault or the decision that a record holds.
func payload(r *trace.Record) any {
	switch {
	case r.EffectCall != nil:
		return r.EffectCall
	case r.Fault != nil:
		return r.Fault
	}
	return r.Decision
}

func orEmpty[T any](p *T) *T { return cmp.Or(p, new(T)) }
