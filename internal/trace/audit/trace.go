package audit

import (
	"errors"
	"io"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// An episode is what the trace has told so far.
type episode struct {
	*recorder
	workdir string
	line    int
	event   *abi.Event // the last one

	toolHooks    bool // without them, the model's replies are all that shows the calls
	keepsFolder  bool // the agent's shell stays where its last call ended
	folder       string
	agentTools   map[string]bool
	harnessTools map[string]bool
	results      map[string]bool // IDs of the calls whose result the agent has sent to the model
	pending      []string        // programs of the last event's calls, counted unless the harness stops those
}

func readTrace(r *recorder, in Input) {
	e := &episode{
		recorder: r, workdir: in.Workdir, folder: in.Workdir, toolHooks: true, event: &abi.Event{},
		agentTools: map[string]bool{}, harnessTools: map[string]bool{}, results: map[string]bool{},
	}
	if err := e.read(in.Trace); !errors.Is(err, io.EOF) {
		r.flag(FlagDamagedTrace)
		r.TraceError = clip(err.Error())
	}
	e.settle()
}

func (e *episode) read(from io.Reader) error {
	records, err := trace.NewReader(from)
	if err != nil {
		return err
	}
	if m := records.Header.Manifest; m != nil {
		e.define(m.Tools)
	}
	for {
		record, err := records.Next()
		if err != nil {
			return err
		}
		e.line = records.Line()
		switch {
		case record.Event != nil:
			e.onEvent(record.Event)
		case record.Decision != nil:
			e.onDecision(record.Decision)
		case record.Fault != nil:
			e.pending = nil
		case record.EffectCall != nil && record.EffectCall.Exec != nil:
			s := e.shell(byHarness, e.workdir)
			s.script(record.EffectCall.Exec.Command)
			e.count(s.programs)
		}
	}
}

func (e *episode) onEvent(event *abi.Event) {
	e.settle()
	e.event = event
	switch {
	case event.Start != nil:
		e.toolHooks = slices.Contains(event.Start.Hooks, abi.HookBeforeTool)
		e.keepsFolder = event.Start.Agent == "builtin"
		for _, name := range event.Start.Tools {
			e.agentTools[name] = true
		}
	case event.BeforeTool != nil:
		e.toolHooks = true
		e.call(byAgent, *event.BeforeTool)
	case event.AfterModel != nil && event.AfterModel.Reply != nil && !e.toolHooks:
		for _, call := range event.AfterModel.Reply.ToolCalls {
			e.call(byAgent, call)
		}
	case event.BeforeModel != nil:
		for _, m := range event.BeforeModel.Messages {
			for _, result := range m.ToolResults {
				e.results[result.CallID] = true
			}
		}
	}
}

func (e *episode) define(tools []abi.Tool) {
	for _, t := range tools {
		e.harnessTools[t.Name] = true
	}
}

func (e *episode) call(by string, call abi.ToolCall) {
	s := e.shell(by, e.folder)
	s.toolCall(call)
	e.pending = append(e.pending, s.programs...)
	if e.keepsFolder && call.Kind == abi.ToolKindShell {
		e.folder = s.folder
	}
}

func (e *episode) shell(by, folder string) *shell {
	return &shell{report: e.recorder, from: origin{by, e.line}, workdir: e.workdir, folder: folder, vars: map[string]string{}}
}

func (e *episode) settle() {
	e.count(e.pending)
	e.pending = nil
}

func (e *episode) count(programs []string) {
	for _, name := range programs {
		e.command(name)
	}
}
