package episode

import (
	"context"
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/task/checkpoint"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file decides when an episode restores a checkpoint of its fence's files, and when it takes one.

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

// stopCheckpoints waits for any checkpoint that is being taken, and lets no other follow. Call it before a sub-agent starts: its commands
// are not on the tape, so an episode that follows this one must get to them with the files as they were, and run them.
func (e *episode) stopCheckpoints() {
	e.beforeCommand()
	e.sharing.mu.Lock()
	defer e.sharing.mu.Unlock()
	e.sharing.hadSubAgent = true
}

// afterCommand counts a command with count. If the command may have changed files and left no process running, it starts on a checkpoint,
// which is then taken while the model is asked.
func (e *episode) afterCommand(changesFiles bool, count func(*sharing)) {
	s := &e.sharing
	s.mu.Lock()
	count(s)
	start, _ := s.follower.Start()
	if !changesFiles || s.recorder == nil || s.stateIsOff || s.hadSubAgent || start.Covers(s.at) || !e.isQuiet() {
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
