package episode

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/checkpoint"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file has what an episode does to follow the episode of [Config.Source], and to record a tape for those that will follow it.

// sharing is an episode's state for following one episode and for recording its own.
type sharing struct {
	follower *branch.Follower   // nil unless the episode follows another
	tape     *branch.TapeWriter // nil unless it records
	// fromScratch is true once the episode has lost its way from a checkpoint, and so uses none.
	fromScratch bool
	misses      *branch.Misses
	restoring   *checkpoint.Checkpoint // the checkpoint that it starts from, or nil
	machine     string                 // see [episode.machine]; it is set with the recorder
	attempts    branch.Report          // how far its attempts have followed theirs

	mu            sync.Mutex                // guards the fields below, and is held while a checkpoint is taken
	recorder      *checkpoint.Recorder      // nil if no checkpoint can be taken
	fingerprinter *checkpoint.Fingerprinter // takes the recorder's place once an agent with an adapter has started
	at            branch.Position
	stateIsOff    bool // whether the latest tool's account lacks some of the tool's state
	hadSubAgent   bool // see [episode.stopCheckpoints]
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
	e.sharing.follower = branch.Follow(dir, course, e.Sandbox.Env.Secrets, e.machine(), !e.sharing.fromScratch, e.sharing.misses)
}

func (e *episode) hasTape() bool { return e.sharing.tape != nil || e.sharing.follower != nil }

// tapeEnv returns the variables that tell the built-in agent about the tape.
func (e *episode) tapeEnv() (env []string) {
	if !e.Agent.UsesTape() || !e.hasTape() {
		return nil
	}
	if start, _ := e.sharing.follower.Start(); start.Tools > 0 {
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
	e.afterCommand(true, func(s *sharing) {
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

// execOnTape is the exec effect.
func (e *episode) execOnTape(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	if refusal := checkCommand(call.Exec); refusal != nil {
		return refusal, nil
	}
	e.harnessActed.Store(true)
	return e.onTape(true, func() (*abi.EffectReply, error) { return e.exec(ctx, call.Exec) })
}

// onTape calls perform, which carries out an effect in the fence. It skips or checks one that the followed episode has had, and records
// what the harness gets. If the effect may change files, a checkpoint follows it.
func (e *episode) onTape(changesFiles bool, perform func() (*abi.EffectReply, error)) (reply *abi.EffectReply, err error) {
	e.beforeCommand()
	began := e.budget.Elapsed()
	recorded, skip := e.sharing.follower.NextExec()
	if skip {
		e.budget.Advance(recorded.Took)
	} else {
		if reply, err = perform(); err != nil {
			return nil, err
		}
		e.Secrets.Message(reply)
	}
	if recorded != nil {
		if reply, err = e.sharing.follower.MeetExec(reply); err != nil {
			return nil, err
		}
	}
	e.sharing.tape.AddExec(branch.Exec{Reply: reply.Append(nil), Took: e.budget.Elapsed() - began})
	e.afterCommand(changesFiles, func(s *sharing) { s.at.Execs++ })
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
	e.PassTime(own.Took)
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
