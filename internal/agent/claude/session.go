package claude

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A session knows only the calls that the model made, so the agent cannot make it grow.
type session struct {
	hooks adapter.Hooks

	mu    sync.Mutex
	begun bool
	calls map[string]*call
}

// A call is what is known of one tool call.
type call struct {
	side     bool // it came in a side request's reply
	subAgent string
	hooked   bool // its first hook has arrived
	done     bool // after_tool has fired, or is not to
	// What the model is told of it. Claude Code's hooks cannot answer a call, nor replace the output of one that failed,
	// so the gateway edits the result in each request.
	result   *abi.ToolResult
	addition string
}

func (claude) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, calls: map[string]*call{}}
}

// update changes what is known of a call, and returns how it was.
func (s *session) update(id string, change func(*call)) call {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[id]
	if c == nil {
		return call{}
	}
	was := *c
	change(c)
	return was
}

func (s *session) Request(h http.Header, r *wire.Request) (adapter.Reading, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reading := adapter.Reading{SubAgent: h.Get("X-Claude-Code-Agent-Id"), Results: map[string]abi.ToolResult{}}
	if class := h.Get("X-Claude-Code-Request-Class"); class == "compaction" || class == "auxiliary" {
		reading.SubAgent, reading.Side = "", true
	}
	if !s.begun {
		return reading, adapter.ErrNoHooks
	}
	for _, m := range r.Messages {
		for _, result := range m.ToolResults {
			switch c := s.calls[result.CallID]; {
			case c == nil:
			case c.result != nil:
				reading.Results[result.CallID] = *c.result
			case c.addition != "":
				result.Output = history.Output(result.Output, &abi.AfterToolDecision{Append: c.addition})
				reading.Results[result.CallID] = result
			case !c.hooked && !result.IsError: // a call that it refuses may skip the hooks
				return reading, fmt.Errorf("%w for the tool call %.80q", adapter.ErrNoHooks, result.CallID)
			}
		}
	}
	return reading, nil
}

func (s *session) Replied(to adapter.Reading, reply *abi.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range reply.ToolCalls {
		s.calls[strings.Clone(c.ID)] = &call{side: to.Side, subAgent: to.SubAgent}
	}
}

func (s *session) Caller(_, _, meta string) (callID, subAgent string) {
	callID = gjson.Get(meta, "claudecode/toolUseId").Str
	return callID, s.update(callID, func(*call) {}).subAgent
}
