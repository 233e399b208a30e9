package branch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// ErrLost means that an episode left the record before it got to the checkpoint that its files were restored from. They then show
// what has not happened, so the episode must start again without a checkpoint. It has paid for nothing yet.
var ErrLost = errors.New("the episode could not be taken up from its checkpoint")

// A Follower takes a running episode along a recorded one, as far as a [Course] goes. Commands up to the latest checkpoint are skipped.
// Those after it run again, and must give what was recorded, or the episode strays: it goes on by itself from there.
//
// It is safe for concurrent use. A nil Follower follows nothing.
type Follower struct {
	dir    string
	course *Course
	start  Mark // the checkpoint that the episode starts from, or zero
	misses *Misses

	mu      sync.Mutex
	tape    *tape
	events  []*abi.Event // the recorded events that are yet to come
	at      Position
	strayed bool
	missed  bool // whether it has returned [ErrMissed]
	// sameWorld is true if this turn's latest command has left the world as it was recorded. See [Follower.Align].
	sameWorld bool
}

// Follow returns a follower of the episode in dir. If its tape cannot be read, the episode has strayed from the start. secrets are the
// values that are forwarded into the fence. A checkpoint is used only if its [Mark] names machine. misses is shared by all the starts of
// one episode.
func Follow(dir string, course *Course, secrets []string, machine string, useCheckpoint bool, misses *Misses) *Follower {
	f := &Follower{dir: dir, course: course, misses: misses}
	if err := f.load(secrets); err != nil {
		f.tape, f.strayed = new(tape), true
	} else if m := f.tape.latestMark(course.Reached); useCheckpoint && m.Machine == machine {
		f.start = m
	}
	return f
}

func (f *Follower) load(secrets []string) (err error) {
	if f.tape, err = readTape(f.dir); err != nil {
		return err
	}
	seal, err := newSealer(secrets)
	if err != nil {
		return err
	}
	for i, sealed := range f.tape.tools {
		if f.tape.tools[i], err = seal.open(sealed); err != nil {
			return err
		}
	}
	file, err := os.Open(filepath.Join(f.dir, trace.File))
	if err != nil {
		return err
	}
	defer file.Close()
	records, err := trace.NewReader(file)
	if err != nil {
		return err
	}
	for len(f.events) < len(f.course.Calls) {
		r, err := records.Next()
		if err != nil {
			return err
		}
		if r = cmp.Or(r.SubAgent, r); r.Event != nil {
			f.course.Calls[len(f.events)].setClock(r.Event)
			f.events = append(f.events, r.Event)
		}
	}
	return nil
}

func (c Call) setClock(e *abi.Event) {
	e.Left = orEmpty(e.Left)
	e.ElapsedMS, e.Left.TimeMS = c.ElapsedMS, c.LeftMS
}

// Start returns the checkpoint to restore before the episode starts, and the folder that holds it. Its name is empty if there is none.
func (f *Follower) Start() (m Mark, dir string) {
	if f == nil {
		return Mark{}, ""
	}
	return f.start, CheckpointsDir(f.dir)
}

// stray leaves the record for good. The caller holds f.mu.
func (f *Follower) stray() error {
	if f.missed {
		return ErrMissed
	}
	if !f.at.Covers(f.start.Position) {
		return ErrLost
	}
	f.strayed, f.events = true, nil
	return nil
}

// miss is [Follower.stray] for a command that has given another result, unless the episode is to start again. The caller holds f.mu.
func (f *Follower) miss(code int32, output string) error {
	if !f.missed && f.at.Covers(f.start.Position) {
		f.missed = f.misses.add(fmt.Sprintln(f.at, len(f.events), code, output))
	}
	return f.stray()
}

// missEvent leaves the record at an event that is not the recorded one. An agent without tool hooks shows its results only to the model.
func (f *Follower) missEvent(e *abi.Event) error {
	switch {
	case e.AfterTool != nil:
		return f.miss(e.AfterTool.ExitCode, e.AfterTool.Output)
	case e.BeforeModel != nil:
		return f.miss(0, fmt.Sprint(e.BeforeModel.Messages))
	}
	return f.stray()
}

// Meet compares a live event with the next recorded one. If they agree, it makes e the recorded one, with the course's clock, so that
// the harness decides as it did in [Match], and returns true. The only error is [ErrLost].
func (f *Follower) Meet(e *abi.Event) (recorded bool, err error) {
	if f == nil {
		return false, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.events) == 0 {
		return false, nil
	}
	next := f.events[0]
	if e.Start != nil && next.Start != nil {
		next.Start.Memory = e.Start.Memory
	}
	skipped := countsAsTool(e) && f.at.Tools < f.start.Tools
	if !agree(*e, *next, skipped) {
		return false, f.missEvent(e)
	}
	if countsAsTool(e) {
		f.at.Tools++
	}
	*e, f.events = *next, f.events[1:]
	return true, nil
}

// agree reports whether two events differ only in their clocks. A command that was skipped has no output to compare.
func agree(live, recorded abi.Event, skipped bool) bool {
	left := *orEmpty(live.Left)
	left.TimeMS = recorded.Left.TimeMS
	live.Left, live.ElapsedMS = &left, recorded.ElapsedMS
	if live.AfterTool != nil && recorded.AfterTool != nil {
		after := *live.AfterTool
		after.DurationMS = recorded.AfterTool.DurationMS
		if skipped || text.EqualButForReadings(after.Output, recorded.AfterTool.Output) {
			after.Output = recorded.AfterTool.Output
		}
		live.AfterTool = &after
	}
	return bytes.Equal(live.Append(nil), recorded.Append(nil))
}

// Reply returns the recorded reply to a request, or nil if the provider must be asked. An episode that has parted or strayed still gets
// replies for as long as it asks the same. The only error is [ErrLost].
func (f *Follower) Reply(request string) (*Reply, error) {
	if f == nil {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	replies := f.tape.replies[request]
	if len(replies) > 0 {
		f.tape.replies[request] = replies[1:]
		return &replies[0], nil
	}
	if len(f.events) > 0 {
		return nil, f.stray()
	}
	return nil, nil
}

// NextTool returns the built-in agent's recorded account of its next command, or nil if the command is the episode's own. skip is true
// if the restored files already show what it did.
func (f *Follower) NextTool() (account []byte, skip bool) {
	if f == nil {
		return nil, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.strayed || f.at.Tools >= min(f.course.Reached.Tools, len(f.tape.tools)) {
		return nil, false
	}
	return f.tape.tools[f.at.Tools], f.at.Tools < f.start.Tools
}

// NextExec is like [Follower.NextTool], for the harness's next [Exec]. Unless it returns nil, call [Follower.MeetExec] next.
func (f *Follower) NextExec() (recorded *Exec, skip bool) {
	if f == nil {
		return nil, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.strayed || f.at.Execs >= min(f.course.Reached.Execs, len(f.tape.execs)) {
		return nil, false
	}
	return &f.tape.execs[f.at.Execs], f.at.Execs < f.start.Execs
}

// MeetExec returns the reply that the harness is to get for the exec of [Follower.NextExec]: the recorded one, unless live disagrees
// with it. live is nil if the command was skipped.
func (f *Follower) MeetExec(live *abi.EffectReply) (*abi.EffectReply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	recorded := new(abi.EffectReply)
	if err := recorded.Decode(f.tape.execs[f.at.Execs].Reply); err != nil {
		return live, f.stray()
	}
	if live != nil && !agreeOnReply(*live, *recorded) {
		return live, f.miss(0, string(live.Append(nil)))
	}
	f.at.Execs++
	return recorded, nil
}

// agreeOnReply reports whether two replies differ only in the readings, such as times, in a command's output.
func agreeOnReply(live, recorded abi.EffectReply) bool {
	if live.Exec != nil && recorded.Exec != nil && text.EqualButForReadings(live.Exec.Output, recorded.Exec.Output) {
		live.Exec = new(*live.Exec)
		live.Exec.Output = recorded.Exec.Output
	}
	return bytes.Equal(live.Append(nil), recorded.Append(nil))
}

// Attempt returns the folder and the course of the recorded attempt with this number, or a nil course if the attempt is the episode's
// own. whole is not nil if the attempt need not run at all.
func (f *Follower) Attempt(number int) (dir string, course *Course, whole *Attempt) {
	if f == nil {
		return "", nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.strayed || number > len(f.course.Attempts) {
		return "", nil, nil
	}
	course = f.course.Attempts[number-1]
	if course.Parting == nil {
		whole = f.tape.attempts[number]
	}
	return AttemptDir(f.dir, number), course, whole
}

// A Report says how far an episode followed another.
type Report struct {
	// Start is where its checkpoint was. Skipped counts the commands that did not run again, with those of its attempts.
	Start   Position
	Skipped int
	// Strayed is true if it left the record before its course's end.
	Strayed bool
}

// Report returns how far the episode, which has ended, has followed. The only error is [ErrLost].
func (f *Follower) Report() (*Report, error) {
	if f == nil {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if f.missed || len(f.events) > 0 || !f.at.Covers(f.start.Position) {
		err = f.stray()
	}
	return &Report{Start: f.start.Position, Skipped: f.start.Tools + f.start.Execs, Strayed: f.strayed}, err
}
