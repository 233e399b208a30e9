package gateway

import (
	"cmp"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// serveHook fires an event that the built-in agent posts. It trusts only the event's hook and payload, and ignores other fields.
func (g *Gateway) serveHook(w http.ResponseWriter, body []byte) error {
	var in abi.Event
	if err := in.Decode(body); err != nil {
		return refuse(http.StatusBadRequest, "the body is not a protobuf Event: %v", err)
	}
	var out abi.Decision
	var err error
	switch {
	case in.Hook == abi.HookBeforeTool && in.BeforeTool != nil:
		out.BeforeTool, err = agentHooks{g}.BeforeTool("", in.BeforeTool)
	case in.Hook == abi.HookAfterTool && in.AfterTool != nil && in.AfterTool.Call != nil:
		out.AfterTool, err = agentHooks{g}.AfterTool("", in.AfterTool)
	case in.Hook == abi.HookStop:
		out.Stop, err = agentHooks{g}.Stop(cmp.Or(in.Stop, &abi.Stop{}).FinalText)
	default:
		err = refuse(http.StatusBadRequest, "an agent may post only before_tool, after_tool and stop, each with its payload")
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
	_, _ = w.Write(out.Append(nil)) // an agent that has hung up needs no answer
	return nil
}

// serveAgentHook passes a message in the agent's own hook protocol to its adapter, and sends back the answer.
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

// agentHooks implements [adapter.Hooks]: it fires the tool and stop events that an agent reports.
type agentHooks struct{ *Gateway }

func (h agentHooks) fire(subAgent string, call *abi.ToolCall, e *abi.Event) (*abi.Decision, error) {
	if call.Kind < abi.ToolKindOther || call.Kind > abi.ToolKindEdit {
		call.Kind = abi.ToolKindOther
	}
	o := h.origins.of(subAgent, call.ID)
	e.Turn, e.Conversation, e.SubAgent = o.turn, o.conversation, o.sub
	secret.Clean(e, h.ids.toRecorded)
	return h.cfg.Episode.Fire(e)
}

func (h agentHooks) BeforeTool(subAgent string, call *abi.ToolCall) (*abi.BeforeToolDecision, error) {
	name, offer := call.Name, h.origins.of(subAgent, call.ID).offer
	if offer.forbids(name) { // no hook fires, or the SDKs would run a tool of the harness's
		return &abi.BeforeToolDecision{Deny: new(notAvailable(name))}, nil
	}
	decision, err := h.fire(subAgent, call, &abi.Event{Hook: abi.HookBeforeTool, BeforeTool: call})
	if err != nil {
		return nil, err
	}
	d := cmp.Or(decision.BeforeTool, &abi.BeforeToolDecision{})
	secret.Clean(d, h.ids.toLive)
	switch s := h.steering.Load(); {
	case d.Deny != nil || d.Answer != nil:
		return d, nil
	case s.edit.HideTools[name] && !offer.allows(name):
		return &abi.BeforeToolDecision{Deny: new(notAvailable(name))}, nil
	case s.defined[name] || offer.adds(name):
		return nil, h.end(badDecision(abi.HookBeforeTool, "%q is the harness's own tool; answer or deny each call to it", name))
	}
	return d, nil
}

func (h agentHooks) AfterTool(subAgent string, payload *abi.AfterTool) (*abi.AfterToolDecision, error) {
	h.learnIDs("ids after "+payload.Call.ID, payload.Output)
	d, err := h.fire(subAgent, payload.Call, &abi.Event{Hook: abi.HookAfterTool, AfterTool: payload})
	if err != nil {
		return nil, err
	}
	return cmp.Or(d.AfterTool, &abi.AfterToolDecision{}), nil
}

func (h agentHooks) Stop(finalText string) (*abi.StopDecision, error) {
	h.record.update(func() { h.record.Stops++ })
	payload := &abi.Stop{FinalText: finalText, Refused: h.refusedStops.Load()}
	d, err := h.fire("", &abi.ToolCall{}, &abi.Event{Hook: abi.HookStop, Stop: payload})
	if err != nil {
		return nil, err
	}
	if d.Stop != nil && d.Stop.ContinueWith != nil {
		h.refusedStops.Add(1)
	}
	return cmp.Or(d.Stop, &abi.StopDecision{}), nil
}

func (h agentHooks) RejectDecision(hook abi.Hook, reason string) error {
	return h.end(badDecision(hook, "%s", reason))
}

// An origin is the turn and conversation that a reply belongs to. A sub-agent's reply counts in the main agent's latest turn.
type origin struct {
	turn         uint32
	conversation string
	sub          bool
	offer        *offer // nil for a sub-agent's reply
}

// origins remembers which reply made each tool call, so that a tool event can name its turn and conversation.
type origins struct {
	mu        sync.Mutex
	latest    origin // the origin of the main agent's latest reply
	byCall    map[string]origin
	subAgents map[string]string // maps the agent's ids for its sub-agents to sub-1, sub-2 and so on, for stable names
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
	return origin{turn: s.latest.turn, conversation: s.subAgents[id], sub: true}
}

// of returns the turn and conversation of a tool call. For an unknown call, it returns those of the main agent's latest reply.
func (s *origins) of(subAgent, callID string) origin {
	if subAgent != "" {
		return s.subAgent(subAgent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.byCall[callID], s.latest, origin{conversation: abi.MainConversation})
}

// resultPatches remembers the tool results that an agent's adapter has replaced, so that every later request gets the same
// replacements. A call's id does not identify a result, since some servers give the same id in every turn.
type resultPatches struct {
	mu   sync.Mutex
	made map[patchKey]abi.ToolResult
}

type patchKey struct {
	callID     string
	occurrence int    // how many calls with this id precede the result
	original   uint64 // a hash of the original output, since summarising the history changes occurrence
}

var patchSeed = maphash.MakeSeed()

// apply replaces tool results in req, and reports whether any changed. A new replacement applies only to the latest call with its id.
func (p *resultPatches) apply(req *agentRequest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.made)+len(req.reading.Results) == 0 {
		return false
	}
	if p.made == nil {
		p.made = map[patchKey]abi.ToolResult{}
	}
	var occurrences []int // for each result in order, how many calls with its id precede it
	calls := map[string]int{}
	for _, m := range req.parsed.Messages {
		for _, c := range m.ToolCalls {
			calls[c.ID]++
		}
		for _, r := range m.ToolResults {
			occurrences = append(occurrences, calls[r.CallID])
		}
	}
	return req.parsed.SetResults(req.format, func(old abi.ToolResult) (abi.ToolResult, bool) {
		key := patchKey{old.CallID, occurrences[0], maphash.String(patchSeed, old.Output)}
		occurrences = occurrences[1:]
		if result, ok := p.made[key]; ok || key.occurrence != calls[old.CallID] {
			return result, ok
		}
		result, ok := req.reading.Results[old.CallID]
		if ok && len(p.made) < maxPatches {
			key.callID = strings.Clone(key.callID) // copies, which do not keep the whole request alive
			result.CallID, result.Output = strings.Clone(result.CallID), strings.Clone(result.Output)
			p.made[key] = result
		}
		return result, ok
	})
}

// maxPatches is the most replaced tool results that are remembered, to bound memory. An episode makes far fewer tool calls.
const maxPatches = 100_000
