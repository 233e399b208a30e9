package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
)

// serveHook fires an event that the agent reports. Only its payload is the agent's to give.
func (g *Gateway) serveHook(w http.ResponseWriter, body []byte) error {
	var in abi.Event
	if err := in.Decode(body); err != nil {
		return refuse(http.StatusBadRequest, "the body is not a protobuf Event: %v", err)
	}
	var out abi.Decision
	var err error
	switch {
	case in.Hook == abi.HookBeforeTool && in.BeforeTool != nil:
		out.BeforeTool, err = g.beforeTool(in.BeforeTool)
	case in.Hook == abi.HookAfterTool && in.AfterTool != nil && in.AfterTool.Call != nil:
		out.AfterTool, err = g.afterTool(in.AfterTool)
	case in.Hook == abi.HookStop:
		out.Stop, err = g.stop(cmp.Or(in.Stop, &abi.Stop{}).FinalText)
	default:
		err = refuse(http.StatusBadRequest, "an agent may post only before_tool, after_tool and stop, each with its payload")
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
	_, _ = w.Write(out.Append(nil)) // an agent that left needs no answer
	return nil
}

// fireFor fires e as part of the turn that made the tool call, or else of the latest.
func (g *Gateway) fireFor(call *abi.ToolCall, e *abi.Event) (*abi.Decision, error) {
	if call != nil && (call.Kind < abi.ToolKindOther || call.Kind > abi.ToolKindEdit) {
		call.Kind = abi.ToolKindOther
	}
	o := g.origins.of(call)
	e.Turn, e.Conversation = o.turn, cmp.Or(o.conversation, abi.MainConversation)
	return g.cfg.Episode.Fire(e)
}

func (g *Gateway) beforeTool(call *abi.ToolCall) (*abi.BeforeToolDecision, error) {
	name := call.Name
	decision, err := g.fireFor(call, &abi.Event{Hook: abi.HookBeforeTool, BeforeTool: call})
	if err != nil {
		return nil, err
	}
	d, s := cmp.Or(decision.BeforeTool, &abi.BeforeToolDecision{}), g.steering.Load()
	switch {
	case d.Deny != nil || d.Answer != nil:
	case s.edit.HideTools[name]:
		return &abi.BeforeToolDecision{Deny: new(fmt.Sprintf("The tool %q is not available.", name))}, nil
	case s.defined[name]:
		return nil, g.end(bad(abi.HookBeforeTool, "%q is the harness's own tool; answer or deny each call to it", name))
	}
	return decision.BeforeTool, nil
}

func (g *Gateway) afterTool(told *abi.AfterTool) (*abi.AfterToolDecision, error) {
	d, err := g.fireFor(told.Call, &abi.Event{Hook: abi.HookAfterTool, AfterTool: told})
	if err != nil {
		return nil, err
	}
	return d.AfterTool, nil
}

func (g *Gateway) stop(finalText string) (*abi.StopDecision, error) {
	d, err := g.fireFor(nil, &abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: finalText, Refused: g.refusedStops.Load()}})
	if err != nil {
		return nil, err
	}
	if d.Stop != nil && d.Stop.ContinueWith != nil {
		g.refusedStops.Add(1)
	}
	return d.Stop, nil
}

// origin is the model call that a reply came from.
type origin struct {
	turn         uint32
	conversation string
}

type origins struct {
	mu     sync.Mutex
	latest origin
	byCall map[string]origin
}

func (s *origins) record(o origin, calls []abi.ToolCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest = o; s.byCall == nil {
		s.byCall = map[string]origin{}
	}
	for _, c := range calls {
		s.byCall[strings.Clone(c.ID)] = o // a copy, which does not keep the whole reply alive
	}
}

func (s *origins) of(call *abi.ToolCall) origin {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call == nil {
		return s.latest
	}
	return cmp.Or(s.byCall[call.ID], s.latest)
}
