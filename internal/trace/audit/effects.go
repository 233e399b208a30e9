package audit

import (
	"path"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// onEffect judges what a harness does in the fence as it would the same command of the agent's.
func (t *traceReader) onEffect(call *abi.EffectCall) {
	s := t.shell(byHarness, t.in.Workdir)
	switch {
	case call.Exec != nil:
		s.script(call.Exec.Command)
		t.count(s.programs)
	case call.ReadFile != nil:
		s.usePath(t.absolute(call.ReadFile.Path), read)
	case call.WriteFile != nil:
		s.usePath(t.absolute(call.WriteFile.Path), written)
		s.onOutput(call.WriteFile.Content)
	}
}

// absolute returns the place of a path of the files effect. Unlike a word of a command, that is known to be a path, whatever it looks like.
func (t *traceReader) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(t.in.Workdir, name)
}

// onSubAgent reads a record of a harness's sub-agent. That is the built-in agent, whichever the episode has, with a shell of its own.
func (t *traceReader) onSubAgent(record *trace.Record) {
	if t.subAgent == nil {
		t.subAgent = newTraceReader(t.nameSearch)
		t.subAgent.keepsFolder, t.subAgent.isSubAgent, t.subAgent.harnessTools = true, true, t.harnessTools
		t.subAgent.agentTools["bash"] = true
	}
	t.subAgent.line = t.line
	t.subAgent.onRecord(record)
	if record.End != nil {
		t.subAgent.countPending()
		t.subAgent = nil
	}
}
