package branch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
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
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := trace.NewReader(file)
	if err != nil {
		return nil, err
	}
	m := &matcher{Candidate: c, dir: dir, trace: cursor{Reader: reader}, course: new(Course), manifest: new(abi.Manifest)}
	if c.Module != nil {
		m.manifest = c.Module.Manifest()
		if m.instance, err = c.Module.Start(everyEffect(m.effect)); err != nil {
			return nil, err
		}
		defer m.instance.Close()
	}
	if err := m.run(ctx); err != nil {
		return nil, err
	}
	m.course.Lag = m.clockLag()
	return m.course, nil
}

func everyEffect(f func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)) host.Effects {
	return host.Effects{abi.EffectExec: f, abi.EffectModel: f, abi.EffectAttempt: f}
}

type matcher struct {
	Candidate
	dir      string
	trace    cursor
	instance *host.Instance
	manifest *abi.Manifest
	course   *Course

	lag       time.Duration // see [Course.Lag]
	inEffects time.Duration // how long the present hook has spent in effects
	effects   int           // how many effects it has called
	limit     time.Duration // the episode's time limit
}

// These stop a hook from inside an effect.
var (
	errParted = errors.New("the candidate has parted from the record")
	errCutOff = errors.New("the recorded episode ended during this effect")
)

func (m *matcher) run(ctx context.Context) error {
	for m.course.Parting == nil {
		r := m.trace.take()
		switch {
		case m.trace.err != nil:
			return m.trace.err
		case r.End != nil:
			m.end(r.End)
			return nil
		case r.Event != nil:
			if err := m.fire(ctx, r.Event); err != nil {
				return err
			}
		case r.Prompt == nil && r.Aside == nil:
			return fmt.Errorf("line %d of the trace is out of place: a record of type %q follows no event", m.trace.Line(), r.Type)
		}
	}
	return m.trace.err
}

// end decides whether the candidate's episode would have ended as the recorded one did.
func (m *matcher) end(end *trace.End) {
	switch {
	case end.By == trace.ByError || end.By == trace.ByFault:
		m.part(Failure, nil, nil)
	case end.By == trace.ByTime && -m.lag > m.limit/100:
		m.part(Clock, nil, nil)
	}
}

// clockLag returns the lag in steps of a tenth of a second, so that harnesses of about the same speed read the very same clock.
func (m *matcher) clockLag() time.Duration { return m.lag.Truncate(100 * time.Millisecond) }

// noTimeLimit is the least time left that stands for no limit.
const noTimeLimit = math.MaxInt64 / uint64(time.Millisecond)

// meet puts the candidate's clock and memory into an event, and adds the event to the course.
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
	}
	c := m.course
	c.Calls, c.Turn, c.Hook = append(c.Calls, Call{ElapsedMS: e.ElapsedMS, LeftMS: e.Left.TimeMS}), e.Turn, e.Hook
	if e.AfterTool != nil {
		c.Reached.Tools++
	}
	m.inEffects, m.effects = 0, 0
}

// fire fires one event at the candidate, and sets the course's Parting if it does not do what was recorded.
func (m *matcher) fire(ctx context.Context, e *abi.Event) error {
	if e.AfterModel != nil && e.AfterModel.Error != nil {
		m.part(Failure, nil, nil)
		return nil
	}
	m.meet(e)
	if m.clockLag() > 0 && e.Left.TimeMS == 0 {
		m.part(Clock, nil, nil)
		return nil
	}
	got, err := m.call(ctx, e)
	if errors.Is(err, errParted) || errors.Is(err, errCutOff) {
		return nil
	}
	if err != nil {
		return err
	}
	recorded := m.trace.Header.Manifest
	want := &trace.Record{Decision: new(abi.Decision)}
	if recorded != nil && slices.Contains(recorded.Hooks, e.Hook) {
		want = m.trace.take()
	}
	tools := toolsAt(e.Hook, m.manifest)
	switch {
	case got.Fault != nil:
		m.part(Faults, got, want)
	case want.End != nil && len(Act(got.Decision, tools)) == 0:
		m.part(Failure, nil, nil) // the recorded hook never returned
	case want.Decision == nil || actKey(got, tools) != actKey(want, toolsAt(e.Hook, recorded)):
		m.part(Acts, got, want)
	default:
		m.lag += time.Duration(got.HookUS-want.HookUS) * time.Microsecond
	}
	return nil
}

// call calls the candidate's hook, and returns the record of its decision or its fault.
func (m *matcher) call(ctx context.Context, e *abi.Event) (*trace.Record, error) {
	if !slices.Contains(m.manifest.Hooks, e.Hook) {
		return &trace.Record{Decision: new(abi.Decision)}, nil
	}
	began := awake.Now()
	result, err := m.instance.Call(ctx, e)
	got := &trace.Record{Type: trace.TypeDecision, Decision: result.Decision, Fuel: result.Fuel, Log: result.Log}
	got.HookUS = (awake.Since(began) - m.inEffects).Microseconds()
	if errors.As(err, &got.Fault) {
		got.Type = trace.TypeFault
	} else if err != nil {
		return nil, err
	}
	m.course.Calls[len(m.course.Calls)-1].Result = got
	return got, nil
}

// effect answers the candidate's call of an effect with the recorded reply, if the record has the same call.
func (m *matcher) effect(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	began := awake.Now()
	defer func() { m.inEffects += awake.Since(began) }()
	got, want := &trace.Record{Type: trace.TypeEffectCall, EffectCall: call}, m.trace.peek()
	if want.EffectCall == nil || actKey(got, nil) != actKey(want, nil) {
		m.part(Acts, got, want)
		return nil, errParted
	}
	m.trace.take()
	m.effects++
	reply := m.trace.peek().EffectReply
	if call.Attempt != nil && (reply == nil || reply.Error == nil) {
		if err := m.attempt(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case reply == nil:
		return nil, errCutOff
	case reply.Error != nil && reply.Error.Kind != abi.ErrorKindBudget && call.Exec == nil:
		m.part(Failure, nil, nil)
		return nil, errParted
	case reply.Exec != nil:
		m.course.Reached.Execs++
	}
	m.trace.take()
	return reply, nil
}

// attempt matches the next recorded attempt.
func (m *matcher) attempt(ctx context.Context) error {
	number := len(m.course.Attempts) + 1
	dir := AttemptDir(m.dir, number)
	if !files.Exists(filepath.Join(dir, trace.File)) { // the episode ended before the attempt began
		return nil
	}
	inner, err := Match(ctx, dir, m.Candidate)
	if err != nil {
		return fmt.Errorf("attempt %d: %w", number, err)
	}
	m.course.Attempts = append(m.course.Attempts, inner)
	m.lag += inner.Lag
	if inner.Parting == nil {
		return nil
	}
	parting := *inner.Parting
	parting.Attempt, parting.Key = number, digest.Of("attempt", strconv.Itoa(number), parting.Key)
	m.course.Parting = &parting
	return errParted
}

// part ends the course at its latest event. got and want are nil unless the candidate's act is the cause.
func (m *matcher) part(cause Cause, got, want *trace.Record) {
	c := m.course
	key := []string{string(cause), strconv.Itoa(len(c.Calls)), strconv.Itoa(m.effects)}
	if got != nil {
		key = append(key, actKey(got, toolsAt(c.Hook, m.manifest)))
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
