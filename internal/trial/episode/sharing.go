package episode

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/checkpoint"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file has what an episode does to follow the episode of [Config.Source], and to record a tape for those that will follow it.

// sharing is an episode's state for both.
type sharing struct {
	follower *branch.Follower   // nil unless the episode follows another
	tape     *branch.TapeWriter // nil unless it records
	// fromScratch is true once the episode has lost its way from a checkpoint, and so uses none.
	fromScratch bool
	restoring   *checkpoint.Checkpoint // the checkpoint that it starts from, or nil
	machine     string                 // see [episode.machine]; it is set with the recorder
	attempts    branch.Report          // how far its attempts have followed theirs

	mu            sync.Mutex                // guards the fields below, and is held while a checkpoint is taken
	recorder      *checkpoint.Recorder      // nil if no checkpoint can be taken
	fingerprinter *checkpoint.Fingerprinter // takes the recorder's place once an agent with an adapter has started
	at            branch.Position
	stateIsOff    bool // whether the latest tool's account lacks some of the tool's state
}

// Candidate returns the harness and its memory, as an episode shows it.
func (c Config) Candidate() branch.Candidate {
	return branch.Candidate{Module: c.Harness, Memory: c.Secrets.Text(c.Memory)}
}

// FirstAct identifies the first thing that the harness would do in the episode. It starts no fence.
func (c Config) FirstAct(ctx context.Context) (string, error) {
	e := newEpisode(c, "")
	e.Limits.Account = nil
	e.startClock(ctx, e.Limits)
	defer e.budget.Stop()
	event := e.startEvent()
	e.completeEvent(event)
	return branch.FirstAct(ctx, event, c.Candidate())
}

// follow has the episode follow the one in dir.
func (e *episode) follow(dir string, course *branch.Course) {
	e.sharing.follower = branch.Follow(dir, course, e.Sandbox.Env.Secrets, e.machine(), !e.sharing.fromScratch)
}

// restoreBeforeStart begins to restore the follower's checkpoint, if it has one.
func (e *episode) restoreBeforeStart(ctx context.Context) (err error) {
	start, dir := e.sharing.follower.Start()
	if start.Name == "" {
		return nil
	}
	if e.sharing.restoring, err = checkpoint.Open(dir, start.Name); err == nil {
		err = e.sharing.restoring.RestoreBeforeStart(ctx, e.root)
	}
	return asLost(ctx, err)
}

// asLost turns a failure to restore a checkpoint into [branch.ErrLost], since running the commands again may still work.
func asLost(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %v", branch.ErrLost, err)
}

// prepareFence finishes restoring a checkpoint in the fence, in which nothing has run yet, and gets ready to take new ones.
func (e *episode) prepareFence(ctx context.Context) error {
	s := &e.sharing
	// A checkpoint holds nothing of a compose file's containers and volumes.
	if s.tape != nil && e.Task.RootFS.Service == nil {
		s.machine = e.machine()
		s.recorder = checkpoint.NewRecorder(branch.CheckpointsDir(e.out), e.root, e.fence, e.fenceSecrets)
	}
	if s.restoring == nil {
		return nil
	}
	if err := s.restoring.RestoreInFence(ctx, e.fence); err != nil {
		return asLost(ctx, err)
	}
	if s.recorder != nil {
		start, _ := s.follower.Start()
		e.takeCheckpoint(ctx, start.Position)
	}
	return nil
}

// stopRecording waits for the last checkpoint. Call it before the fence ends, or tests run in it.
func (e *episode) stopRecording() {
	s := &e.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorder != nil {
		s.recorder.Close()
		s.recorder = nil
	}
	if s.fingerprinter != nil {
		s.fingerprinter.Close()
		s.fingerprinter = nil
	}
}

func (e *episode) takeCheckpoint(ctx context.Context, at branch.Position) {
	if name, err := e.sharing.recorder.Take(ctx); err == nil { // without one, a branch runs the commands again
		e.sharing.tape.AddMark(branch.Mark{Position: at, Name: name, Machine: e.sharing.machine})
	}
}

// beforeCommand waits for any checkpoint that is being taken. That is not the episode's time.
func (e *episode) beforeCommand() {
	if e.sharing.mu.TryLock() {
		e.sharing.mu.Unlock()
		return
	}
	defer e.budget.Pause(awake.Now())()
	e.sharing.mu.Lock()
	defer e.sharing.mu.Unlock()
}

// afterCommand counts a command with count. If the command left no process running, it starts on a checkpoint, which is then taken
// while the model is asked.
func (e *episode) afterCommand(count func(*sharing)) {
	s := &e.sharing
	s.mu.Lock()
	count(s)
	start, _ := s.follower.Start()
	if s.recorder == nil || s.stateIsOff || start.Covers(s.at) || !e.isQuiet() {
		s.mu.Unlock()
		return
	}
	go func() {
		defer s.mu.Unlock()
		e.takeCheckpoint(e.outerCtx, s.at)
	}()
}

// isQuiet reports whether the fence's files and the tape hold all of its state. A running agent has state of its own, unless it is the
// built-in one, whose state is on the tape.
func (e *episode) isQuiet() bool {
	running := len(e.fence.Programs())
	return running == 0 || running == 1 && e.agentStarted.Load() && e.Agent.UsesTape()
}

// tapeEnv returns the variables that tell the built-in agent about the tape.
func (e *episode) tapeEnv() (env []string) {
	s := &e.sharing
	if !e.Agent.UsesTape() || s.tape == nil && s.follower == nil {
		return nil
	}
	if start, _ := s.follower.Start(); start.Tools > 0 {
		env = append(env, builtin.EnvRestored+"=1")
	}
	return append(env, builtin.EnvTape+"=1")
}

// Command implements [gateway.Tape].
func (e *episode) Command(call adapter.TapeCall) adapter.TapeAnswer {
	if call.Account == nil {
		e.beforeCommand()
		account, skip := e.sharing.follower.NextTool()
		return adapter.TapeAnswer{Account: account, Skip: skip}
	}
	e.sharing.tape.AddTool(call.Account)
	e.afterCommand(func(s *sharing) {
		s.at.Tools++
		s.stateIsOff = !call.Resumable
	})
	return adapter.TapeAnswer{}
}

// RecordedReply implements [gateway.Tape].
func (e *episode) RecordedReply(request string) (*branch.Reply, error) {
	return e.sharing.follower.Reply(request)
}

// RecordReply implements [gateway.Tape].
func (e *episode) RecordReply(r branch.Reply) { e.sharing.tape.AddReply(r) }

// execOnTape is the exec effect. It skips or checks a command that the followed episode has run, and records what the harness gets.
func (e *episode) execOnTape(ctx context.Context, call *abi.EffectCall) (reply *abi.EffectReply, err error) {
	if refusal := checkCommand(call.Exec); refusal != nil {
		return refusal, nil
	}
	e.harnessActed.Store(true)
	e.beforeCommand()
	began := e.budget.Elapsed()
	recorded, skip := e.sharing.follower.NextExec()
	if skip {
		e.budget.Advance(recorded.Took)
	} else if reply, err = e.exec(ctx, call.Exec); err != nil {
		return nil, err
	}
	if recorded != nil {
		if reply, err = e.sharing.follower.MeetExec(reply); err != nil {
			return nil, err
		}
	}
	e.sharing.tape.AddExec(branch.Exec{Reply: reply.Append(nil), Took: e.budget.Elapsed() - began})
	e.afterCommand(func(s *sharing) { s.at.Execs++ })
	return reply, nil
}

// copyAttempt makes an attempt of the followed episode, which ran in dir, this episode's next, and charges it to the budget.
func (e *episode) copyAttempt(dir string, course *branch.Course, a *branch.Attempt) (*abi.EffectReply, error) {
	out := branch.AttemptDir(e.out, a.Number)
	if err := branch.Copy(dir, out, e.Candidate(), course, e.Secrets); err != nil {
		return nil, err
	}
	if !files.Exists(filepath.Join(dir, workspace.IndexName)) { // an attempt that was adopted gave its change set to its episode
		if err := copyChanges(filepath.Dir(filepath.Dir(dir)), out); err != nil {
			return nil, err
		}
	}
	reply := new(abi.EffectReply)
	if err := reply.Decode(a.Reply); err != nil {
		return nil, err
	}
	own := *a
	own.Took += course.Lag
	e.budget.Count(a.Usage.AsShared())
	e.budget.Advance(own.Took)
	e.acts.add([]byte(a.Acts))
	e.sharing.attempts.Skipped += course.Commands()
	e.noteAttempt(own)
	return reply, nil
}

func copyChanges(from, to string) error {
	index, err := os.ReadFile(filepath.Join(from, workspace.IndexName))
	if err != nil {
		return err
	}
	if err := files.CopyTree(filepath.Join(from, workspace.FilesName), filepath.Join(to, workspace.FilesName)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, workspace.IndexName), index, 0o644)
}

// followed returns how far the episode and its attempts have followed, or nil if it had nothing to follow.
func (e *episode) followed() (*branch.Report, error) {
	r, err := e.sharing.follower.Report()
	if r != nil {
		r.Skipped += e.sharing.attempts.Skipped
		r.Strayed = r.Strayed || e.sharing.attempts.Strayed
	}
	return r, err
}

// acts is a running digest of what a harness has done to an episode. See [Outcome.Acts].
type acts struct {
	events int
	hash   hash.Hash
}

// add adds an act at the present event, unless it is empty.
func (a *acts) add(act []byte) {
	if len(act) == 0 {
		return
	}
	if a.hash == nil {
		a.hash = sha256.New()
	}
	_, _ = fmt.Fprintf(a.hash, "%d %d\n%s", a.events, len(act), act)
}

func (a *acts) digest() string {
	if a.hash == nil {
		return ""
	}
	return digest.Sum(a.hash)
}
