// Package replay fires a trace's events at a harness again, with no agent or model, and compares its actions with the recorded ones.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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

func (*Difference) Error() string { return "the replay differs" }

// ErrNoTrial means that a folder holds no trace.
var ErrNoTrial = errors.New("name a trial's folder, such as RUN/trials/HARNESS/TASK/1")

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

func replayEpisode(ctx context.Context, b *build.Builder, dir, with string) (Report, error) {
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		if _, noResult := os.Stat(filepath.Join(dir, trial.ResultFile)); noResult != nil || !errors.Is(err, fs.ErrNotExist) {
			return Report{}, fmt.Errorf("%w; %w", err, ErrNoTrial)
		}
		return Report{}, fmt.Errorf("this trial's episode never began, and its %s says why; after a fault in learn, replay the batch's folder under learning/", trial.ResultFile)
	}
	defer file.Close()
	from, err := trace.NewReader(file)
	if err != nil {
		return Report{}, err
	}
	var h *build.Harness
	switch {
	case with == runfolder.Bare || with == "" && from.Header.HarnessDigest == "":
		return Run(ctx, from, nil)
	case with != "":
		h, err = b.Load(ctx, with)
	default:
		h, err = loadRecorded(ctx, b, dir, from.Header)
	}
	if err != nil {
		return Report{}, err
	}
	defer h.Close()
	return Run(ctx, from, h.Module)
}

// loadRecorded loads the module that made a trace, with the limits that it had then.
func loadRecorded(ctx context.Context, b *build.Builder, dir string, header *trace.Header) (*build.Harness, error) {
	file, err := findModule(dir, header.HarnessDigest)
	if err != nil {
		return nil, err
	}
	wasm, err := b.Build(ctx, file)
	if err != nil {
		return nil, err
	}
	h, err := b.LoadModule(ctx, host.Config{Name: header.Harness, Limits: *orEmpty(header.Limits)}, wasm)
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

// errCutOff means that the episode ended during a recorded call, so the replayed call has nothing to be compared with.
var errCutOff = errors.New("the recorded call never finished")

// A player replays one trace. recorded is the manifest in the trace, and manifest that of the module which is being replayed.
type player struct {
	trace      cursor
	instance   *host.Instance
	recorded   *abi.Manifest
	manifest   *abi.Manifest
	sameModule bool // true if the module is the recorded one
	report     Report
}

// Run replays a trace on m, which is nil for the bare agent. With the recorded module, everything must match. With
// another, only what would reach the agent or the workspace counts: not notes, and not fuel.
func Run(ctx context.Context, from *trace.Reader, m *host.Module) (_ Report, err error) {
	h := from.Header
	p := &player{trace: cursor{Reader: from}, recorded: orEmpty(h.Manifest), manifest: new(abi.Manifest), report: Report{Harness: "none"}}
	if m != nil {
		p.instance, err = m.Start(host.Effects{abi.EffectExec: p.effect, abi.EffectModel: p.effect, abi.EffectAttempt: p.effect})
		if err != nil {
			return p.report, err
		}
		defer p.instance.Close()
		p.manifest, p.report.Harness = m.Manifest(), m.Name()
		p.sameModule = m.Digest() == h.HarnessDigest
		p.report.FuelCompared = p.sameModule && h.Metering == host.MeteringVersion && h.Format == trace.Format
	}
	for e := p.trace.nextEvent(); e != nil; e = p.trace.nextEvent() {
		line := p.trace.Line()
		err := p.play(ctx, e)
		if errors.Is(err, errCutOff) {
			return p.report, nil
		}
		p.report.Events++
		if p.trace.err != nil {
			break // report a damaged trace as an error, not as a difference
		}
		if d, ok := errors.AsType[*Difference](err); ok {
			d.Line, d.Hook, d.Turn = line, e.Hook, e.Turn
			p.report.Difference = d
			return p.report, nil
		}
		if err != nil {
			return p.report, err
		}
	}
	return p.report, p.trace.err
}

// play fires one event at the harness. It returns a [*Difference] if the harness does not do what the trace recorded.
func (p *player) play(ctx context.Context, e *abi.Event) error {
	if e.Hook == abi.HookStart && !slices.Equal(p.recorded.Tools, p.manifest.Tools) {
		return &Difference{What: "tools", Recorded: p.recorded.Tools, Replayed: p.manifest.Tools}
	}
	called := slices.Contains(p.recorded.Hooks, e.Hook)
	// A call that was stopped by the episode's end or by the wall-clock limit is not replayed, since it might never return.
	if next := p.trace.peek(); called && (next.End != nil || next.Fault != nil && next.Fault.Kind == host.FaultTimeout) {
		return errCutOff
	}
	got := trace.Record{Decision: new(abi.Decision)}
	if p.instance != nil {
		result, err := p.instance.Call(ctx, e)
		got = trace.Record{Decision: result.Decision, Fuel: result.Fuel}
		p.report.Fuel += result.Fuel
		if err != nil && !errors.As(err, &got.Fault) {
			return err
		}
	}
	want := &trace.Record{Decision: new(abi.Decision)}
	if called {
		want = p.trace.take()
	}
	return p.compare(want, &got)
}

func (p *player) compare(want, got *trace.Record) error {
	switch {
	case want.End != nil:
		return errCutOff
	case want.EffectCall != nil:
		return &Difference{What: "effect", Recorded: want.EffectCall, Replayed: faultOrDecision(got)}
	case want.Fault != nil && got.Fault != nil && want.Fault.Kind == got.Fault.Kind:
	case want.Decision == nil || got.Decision == nil || !bytes.Equal(p.encode(want.Decision), p.encode(got.Decision)):
		return &Difference{What: "decision", Recorded: faultOrDecision(want), Replayed: faultOrDecision(got)}
	}
	if p.report.FuelCompared && want.Fuel != got.Fuel {
		return &Difference{What: "fuel", Recorded: want.Fuel, Replayed: got.Fuel}
	}
	return nil
}

// effect answers the harness's call of an effect with the recorded reply. It returns a [*Difference] if the trace has another call.
func (p *player) effect(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	want := p.trace.peek()
	switch {
	case want.EffectCall == nil:
		return nil, &Difference{What: "effect", Replayed: call}
	case !bytes.Equal(want.EffectCall.Append(nil), call.Append(nil)):
		return nil, &Difference{What: "effect", Recorded: want.EffectCall, Replayed: call}
	}
	p.trace.take()
	next := p.trace.take()
	switch {
	case next.EffectReply != nil:
		return next.EffectReply, nil
	case next.End != nil:
		return nil, errCutOff
	}
	return nil, &Difference{What: "effect", Replayed: call}
}

func faultOrDecision(r *trace.Record) any {
	if r.Fault != nil {
		return r.Fault
	}
	return r.Decision
}

// encode serialises a decision for comparison. For a module other than the recorded one, it omits notes and treats empty as missing.
func (p *player) encode(d *abi.Decision) []byte {
	if p.sameModule {
		return d.Append(nil)
	}
	return (&abi.Decision{
		End: d.End, Adopt: d.Adopt, Learn: orEmpty(d.Learn), Start: orEmpty(d.Start), Stop: orEmpty(d.Stop), BeforeModel: orEmpty(d.BeforeModel),
		AfterModel: orEmpty(d.AfterModel), BeforeTool: orEmpty(d.BeforeTool), AfterTool: orEmpty(d.AfterTool),
	}).Append(nil)
}

func orEmpty[T any](p *T) *T { return cmp.Or(p, new(T)) }

// A cursor reads a trace with one record of lookahead. After an error it returns only empty records, and keeps the error in err.
type cursor struct {
	*trace.Reader
	ahead *trace.Record
	err   error
}

func (c *cursor) peek() *trace.Record {
	if c.ahead == nil && c.err == nil {
		if c.ahead, c.err = c.Next(); errors.Is(c.err, io.EOF) {
			c.err = errors.New("the trace is cut short: it has no end record")
		}
	}
	if c.err != nil {
		return &trace.Record{}
	}
	return c.ahead
}

func (c *cursor) take() *trace.Record {
	r := c.peek()
	c.ahead = nil
	return r
}

// nextEvent returns the trace's next hook event, skipping Prompt and Aside records. It returns nil at the end, and after an error.
func (c *cursor) nextEvent() *abi.Event {
	r := c.take()
	for r.Event == nil && r.End == nil && c.err == nil {
		if r.Prompt == nil && r.Aside == nil {
			c.err = fmt.Errorf("line %d of the trace is out of place: a record of type %q follows no event", c.Line(), r.Type)
		}
		r = c.take()
	}
	return r.Event
}
