package branch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// AttemptsDir is the subfolder of an episode's folder that holds its attempts (inner episodes that the harness ran).
const AttemptsDir = "attempts"

// AttemptDir returns the folder of an attempt within its outer episode's folder, dir.
func AttemptDir(dir string, number int) string {
	return filepath.Join(dir, AttemptsDir, strconv.Itoa(number))
}

// Match fires the events of the episode in dir at a fresh instance of c, and of its attempts at further ones, until c parts from
// the record. It answers effects from the record, so it spends nothing and runs no command.
func Match(ctx context.Context, dir string, c Candidate) (*Course, error) {
	return Watch(ctx, dir, c, func(int, *trace.Record) {})
}

// A Watcher is shown what a candidate's own trace would hold up to its parting: each event and aside, each effect's call and reply,
// each decision or fault, and any end. attempt is 0 for a record of the episode itself.
type Watcher func(attempt int, r *trace.Record)

// Watch is [Match] with a [Watcher].
func Watch(ctx context.Context, dir string, c Candidate, watch Watcher) (*Course, error) {
	player, err := OpenPlayer(dir)
	if err != nil {
		return nil, err
	}
	defer player.Close()
	m := &matcher{Candidate: c, dir: dir, player: player, watch: watch, course: new(Course)}
	player.OnEffect, player.OnSubAgent = m.effect, m.subAgent
	if err := player.Start(c.Module); err != nil {
		return nil, err
	}
	if err := m.run(ctx); err != nil {
		return nil, err
	}
	m.course.Lag = m.clockLag()
	return m.course, nil
}

type matcher struct {
	Candidate
	dir    string
	player *Player
	watch  Watcher
	course *Course

	lag     time.Duration // see [Course.Lag]
	effects int           // how many effects the present hook has called
	limit   time.Duration // the episode's time limit

	chanceRejections map[string]bool // their messages; nil until the tape has been read
}

// maxEvents bounds the memory of a [Course], since a trace may come from a cluster's worker.
const maxEvents = 250_000

func (m *matcher) run(ctx context.Context) error {
	for m.course.Parting == nil {
		r, err := m.player.Next()
		if err != nil {
			return err
		}
		m.watch(0, r)
		switch {
		case r.End != nil:
			m.end(r.End)
			return nil
		case len(m.course.Calls) == maxEvents:
			return fmt.Errorf("the trace has more than %d events", maxEvents)
		case r.Event != nil:
			if err := m.fire(ctx, r.Event); err != nil {
				return err
			}
		}
	}
	return nil
}

// end decides whether the candidate's episode would have ended as the recorded one did.
func (m *matcher) end(end *trace.End) {
	switch {
	case end.By == trace.ByError || end.By == trace.ByFault:
		m.partBefore(end)
	case end.By == trace.ByTime && m.lag.Abs() > m.limit/100:
		m.partBefore(end)
	}
}

// partBefore ends the course just before a recorded end that is not the candidate's.
func (m *matcher) partBefore(end *trace.End) {
	cause := Failure
	if end.By == trace.ByTime {
		cause = Clock
	}
	m.part(cause, nil, &trace.Record{Type: trace.TypeEnd, End: end})
}

// clockLag returns the lag in steps of a tenth of a second, so that harnesses of about the same speed read the very same clock.
func (m *matcher) clockLag() time.Duration { return m.lag.Truncate(100 * time.Millisecond) }

// noTimeLimit is the least time left that stands for no limit.
const noTimeLimit = math.MaxInt64 / uint64(time.Millisecond)

// meet puts the candidate's clock, memory and effects into an event, and adds the event to the course.
func (m *matcher) meet(e *abi.Event) {
	lag := m.clockLag().Milliseconds()
	e.Left = orEmpty(e.Left)
	if e.Left.TimeMS < noTimeLimit {
		m.limit = time.Duration(e.ElapsedMS+e.Left.TimeMS) * time.Millisecond
		e.Left.TimeMS = uint64(max(int64(e.Left.TimeMS)-lag, 0))
	}
	e.ElapsedMS = uint64(max(int64(e.ElapsedMS)+lag, 0))
	if e.Start != nil {
		e.Start.Memory = m.Memory
		for _, effect := range m.player.Manifest.Effects { // no run starts a harness without the effects that it needs
			if !slices.Contains(e.Start.Effects, effect) {
				e.Start.Effects = append(e.Start.Effects, effect)
			}
		}
	}
	c := m.course
	c.Calls, c.Turn, c.Hook = append(c.Calls, Call{ElapsedMS: e.ElapsedMS, LeftMS: e.Left.TimeMS}), e.Turn, e.Hook
	if countsAsTool(e) {
		c.Reached.Tools++
	}
	m.effects = 0
}

// fire fires one event at the candidate, and sets the course's Parting if it does not do what was recorded.
func (m *matcher) fire(ctx context.Context, e *abi.Event) error {
	if e.AfterModel != nil && e.AfterModel.Error != nil && !m.isChance(e.AfterModel.Error) {
		m.part(Failure, nil, nil)
		return nil
	}
	// An event that comes too late is no part of the course, or the candidate would get the command that its time limit cuts short.
	if lag := m.clockLag().Milliseconds(); lag > 0 && orEmpty(e.Left).TimeMS <= uint64(lag) {
		m.part(Clock, nil, nil)
		return nil
	}
	m.meet(e)
	call := len(m.course.Calls) - 1 // a sub-agent's events may follow it
	got, want, err := m.player.Fire(ctx, e)
	if errors.Is(err, errParted) || errors.Is(err, ErrCutOff) {
		return nil
	}
	if err != nil {
		return err
	}
	m.watch(0, got)
	switch {
	case got.Fault != nil:
		m.part(Faults, got, want)
	case m.player.SameAct(e.Hook, got, want):
		m.lag += time.Duration(got.HookUS-want.HookUS) * time.Microsecond
		if got.Type != "" {
			return m.course.keep(call, got, want)
		}
	case want.End != nil && got.Decision != nil && len(Act(got.Decision, toolsAt(e.Hook, m.player.Manifest))) == 0:
		m.partBefore(want.End) // the recorded hook never returned
	default:
		m.part(Acts, got, want)
	}
	return nil
}

// effect is the player's OnEffect. It follows the candidate into an attempt, and parts where the recorded effect failed.
func (m *matcher) effect(ctx context.Context, call *abi.EffectCall, next *trace.Record) error {
	m.effects++
	m.watch(0, &trace.Record{Type: trace.TypeEffectCall, EffectCall: call})
	reply := next.EffectReply
	if call.Attempt != nil && (reply == nil || reply.Error == nil) {
		if err := m.attempt(ctx); err != nil {
			return err
		}
	}
	switch {
	case reply == nil:
		return nil
	case reply.Exec != nil || reply.Agent != nil || call.Effect() == abi.EffectFiles: // a file's error is a fact of the workspace
		m.course.Reached.Execs++
	case reply.Error != nil && reply.Error.Kind != abi.ErrorKindBudget && call.Exec == nil:
		m.part(Failure, nil, nil)
		return errParted
	}
	m.watch(0, next)
	return nil
}

// attempt matches the next recorded attempt.
func (m *matcher) attempt(ctx context.Context) error {
	number := len(m.course.Attempts) + 1
	dir := AttemptDir(m.dir, number)
	if !files.Exists(filepath.Join(dir, trace.File)) { // the episode ended before the attempt began
		return nil
	}
	inner, err := Watch(ctx, dir, m.Candidate, func(_ int, r *trace.Record) { m.watch(number, r) })
	if err != nil {
		return fmt.Errorf("attempt %d: %w", number, err)
	}
	m.course.Attempts = append(m.course.Attempts, inner)
	m.lag += inner.Lag
	if inner.Parting == nil {
		return m.course.countKept(inner.keptBytes)
	}
	parting := *inner.Parting
	parting.Attempt, parting.Key = number, digest.Of("attempt", strconv.Itoa(number), parting.Key)
	m.course.Parting = &parting
	return errParted
}

// part ends the course at its latest event. got and want become the parting's Act and Recorded.
func (m *matcher) part(cause Cause, got, want *trace.Record) {
	c := m.course
	key := []string{string(cause), strconv.Itoa(len(c.Calls)), strconv.Itoa(m.effects)}
	if got != nil {
		key = append(key, actKey(got, toolsAt(c.Hook, m.player.Manifest)))
	}
	c.Parting = &Parting{Cause: cause, Turn: c.Turn, Hook: c.Hook, Act: got, Recorded: want, Key: digest.Of(key...)}
}

// FirstAct identifies the first thing that c does at a start event. Candidates that differ in it have nothing to share.
func FirstAct(ctx context.Context, start *abi.Event, c Candidate) (string, error) {
	first := &trace.Record{}
	if c.Module == nil {
		return actKey(first, nil), nil
	}
	instance, err := c.Module.Start(everyEffect(func(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
		first.EffectCall = call
		return nil, errParted
	}))
	if err != nil {
		return "", err
	}
	defer instance.Close()
	result, err := instance.Call(ctx, start)
	if err != nil && !errors.Is(err, errParted) && !errors.As(err, &first.Fault) {
		return "", err
	}
	first.Decision = result.Decision
	return actKey(first, c.Module.Manifest().Tools), nil
}
