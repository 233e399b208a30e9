package gateway

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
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
		out.BeforeTool, err = hooks{g}.BeforeTool("", in.BeforeTool)
	case in.Hook == abi.HookAfterTool && in.AfterTool != nil && in.AfterTool.Call != nil:
		out.AfterTool, err = hooks{g}.AfterTool("", in.AfterTool)
	case in.Hook == abi.HookStop:
		out.Stop, err = hooks{g}.Stop(cmp.Or(in.Stop, &abi.Stop{}).FinalText)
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

// serveAgentHook answers a hook message in the agent's own language.
func (g *Gateway) serveAgentHook(w http.ResponseWriter, message string) error {
	if !wire.IsObject(message) {
		return refuse(http.StatusBadRequest, "a hook's message must be a JSON object")
	}
	answer, err := g.session.Hook(message)
	if err != nil {
		return g.end(err)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, answer)
	return nil
}

// hooks implements [adapter.Hooks].
type hooks struct{ *Gateway }

func (h hooks) fire(subAgent string, call *abi.ToolCall, e *abi.Event) (*abi.Decision, error) {
	if call.Kind < abi.ToolKindOther || call.Kind > abi.ToolKindEdit {
		call.Kind = abi.ToolKindOther
	}
	o := h.origins.of(subAgent, call.ID)
	e.Turn, e.Conversation, e.SubAgent = o.turn, o.conversation, o.sub
	return h.cfg.Episode.Fire(e)
}

func (h hooks) BeforeTool(subAgent string, call *abi.ToolCall) (*abi.BeforeToolDecision, error) {
	name := call.Name
	decision, err := h.fire(subAgent, call, &abi.Event{Hook: abi.HookBeforeTool, BeforeTool: call})
	if err != nil {
		return nil, err
	}
	d, s := cmp.Or(decision.BeforeTool, &abi.BeforeToolDecision{}), h.steering.Load()
	switch {
	case d.Deny != nil || d.Answer != nil:
	case s.edit.HideTools[name]:
		return &abi.BeforeToolDecision{Deny: new(fmt.Sprintf("The tool %q is not available.", name))}, nil
	case s.defined[name]:
		return nil, h.Cannot(abi.HookBeforeTool, fmt.Sprintf("%q is the harness's own tool; answer or deny each call to it", name))
	}
	return d, nil
}

func (h hooks) AfterTool(subAgent string, told *abi.AfterTool) (*abi.AfterToolDecision, error) {
	d, err := h.fire(subAgent, told.Call, &abi.Event{Hook: abi.HookAfterTool, AfterTool: told})
	if err != nil {
		return nil, err
	}
	return cmp.Or(d.AfterTool, &abi.AfterToolDecision{}), nil
}

func (h hooks) Stop(finalText string) (*abi.StopDecision, error) {
	h.record.update(func() { h.record.Stops++ })
	d, err := h.fire("", &abi.ToolCall{}, &abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: finalText, Refused: h.refusedStops.Load()}})
	if err != nil {
		return nil, err
	}
	if d.Stop != nil && d.Stop.ContinueWith != nil {
		h.refusedStops.Add(1)
	}
	return cmp.Or(d.Stop, &abi.StopDecision{}), nil
}

func (h hooks) Cannot(hook abi.Hook, reason string) error { return h.end(bad(hook, "%s", reason)) }

// origin is the model call that a reply came from. A sub-agent's has the main agent's latest turn.
type origin struct {
	turn         uint32
	conversation string
	sub          bool
}

type origins struct {
	mu        sync.Mutex
	latest    origin // of the main agent
	byCall    map[string]origin
	subAgents map[string]string // our names, which are the same in every episode, by the agent's ids
}

func (s *origins) record(o origin, calls []abi.ToolCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !o.sub {
		s.latest = o
	}
	if s.byCall == nil {
		s.byCall = map[string]origin{}
	}
	for _, c := range calls {
		if c.ID != "" {
			s.byCall[strings.Clone(c.ID)] = o // a copy, which does not keep the whole reply alive
		}
	}
}

func (s *origins) subAgent(id string) origin {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subAgents == nil {
		s.subAgents = map[string]string{}
	}
	id = id[:min(len(id), 200)]
	if s.subAgents[id] == "" {
		s.subAgents[strings.Clone(id)] = "sub-" + strconv.Itoa(len(s.subAgents)+1)
	}
	return origin{s.latest.turn, s.subAgents[id], true}
}

// of returns the turn that made a call, or else the latest.
func (s *origins) of(subAgent, callID string) origin {
	if subAgent != "" {
		return s.subAgent(subAgent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.byCall[callID], s.latest, origin{conversation: abi.MainConversation})
}

// patches remembers the tool results that a session has replaced, so that history never changes. A call's id is not
// enough to go by: some servers give the same one in every turn.
type patches struct {
	mu   sync.Mutex
	made map[patchKey]abi.ToolResult
}

type patchKey struct {
	callID     string
	occurrence int    // of the id in the request, by turn
	original   uint64 // a hash, since a summary shifts the occurrences
}

var patchSeed = maphash.MakeSeed()

// apply takes the session's results for the latest call with each id. It reports whether it changed the request.
func (p *patches) apply(q *question) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.made)+len(q.reading.Results) == 0 {
		return false
	}
	if p.made == nil {
		p.made = map[patchKey]abi.ToolResult{}
	}
	var turns []int // of each result, in order
	calls := map[string]int{}
	for _, m := range q.request.Messages {
		for _, c := range m.ToolCalls {
			calls[c.ID]++
		}
		for _, r := range m.ToolResults {
			turns = append(turns, calls[r.CallID])
		}
	}
	return q.request.SetResults(q.format, func(old abi.ToolResult) (abi.ToolResult, bool) {
		key := patchKey{old.CallID, turns[0], maphash.String(patchSeed, old.Output)}
		turns = turns[1:]
		result, ok := p.made[key]
		if !ok && key.occurrence == calls[old.CallID] {
			if result, ok = q.reading.Results[old.CallID]; ok && len(p.made) < maxPatches {
				key.callID, result.CallID, result.Output = strings.Clone(key.callID), strings.Clone(result.CallID), strings.Clone(result.Output)
				p.made[key] = result
			}
		}
		return result, ok
	})
}

// maxPatches is far more tool calls than an episode makes.
const maxPatches = 100_000
