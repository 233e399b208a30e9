package episode

import (
	"path"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file has the part of sharing that is for an agent with state of its own, which runs a followed episode's commands again.

// maxReplaced is the longest output in whose place the recorded one may stand. Agents keep a longer one in their own folder.
const maxReplaced = 16 << 10

// startFingerprints ends the checkpoints, which cannot hold an agent's state. Call it just before the agent starts.
func (e *episode) startFingerprints() {
	s := &e.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only an adapter knows what state its agent has, and an MCP server may have any.
	if s.recorder != nil && e.Agent.Adapter() != nil && len(e.Task.MCPServers) == 0 {
		s.fingerprinter, s.recorder = s.recorder.Fingerprinter(), nil
	}
}

func (e *episode) pauseClock() (resume func()) { return e.budget.Pause(awake.Now()) }

// awaitTurn puts the events of an agent's parallel calls into the recorded order.
func (e *episode) awaitTurn(event *abi.Event) {
	if e.Agent.Adapter() != nil {
		e.sharing.follower.AwaitTurn(e.ctx, event, e.pauseClock)
	}
}

// align records the world after a command, and calls [branch.Follower.Align].
func (e *episode) align(event *abi.Event) (output *string) {
	if e.Agent.Adapter() == nil {
		return nil
	}
	world := e.fingerprint(event.AfterTool)
	if world != "" {
		e.sharing.tape.AddNote(branch.Note{Key: branch.WorldKey(e.acts.events), Body: []byte(world)})
	}
	return e.sharing.follower.Align(event, world)
}

// fingerprint identifies all that the commands so far have left behind, in the files and in the agent. It returns "" unless after, which
// may be nil, is a command that left no process running.
func (e *episode) fingerprint(after *abi.AfterTool) string {
	s := &e.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fingerprinter == nil || after == nil || after.Call.Kind != abi.ToolKindShell || len(after.Output) > maxReplaced {
		return ""
	}
	defer e.pauseClock()()
	state, known := e.gateway.AgentState()
	names := e.Agent.Volatile()
	ownDir := path.Dir(fence.Self) // it has cavesson, which runs the agent's hooks, and the agent
	if !known || names.HasName(after.Call.Arguments) || names.HasName(after.Output) || !e.fence.RunsOnly(ownDir) {
		return ""
	}
	files, err := s.fingerprinter.Take(e.ctx)
	if err != nil {
		return "" // a branch then strays here if the command prints something else
	}
	return digest.Of(files, state)
}

// RecordedMessages implements [gateway.Tape].
func (e *episode) RecordedMessages(place string) (recorded [][]byte, resultsStand bool) {
	return e.sharing.follower.Messages(place)
}

// RecordMessage implements [gateway.Tape].
func (e *episode) RecordMessage(place string, raw []byte) {
	e.sharing.tape.AddNote(branch.Note{Key: place, Body: raw})
}
