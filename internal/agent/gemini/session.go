package gemini

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

type session struct {
	hooks adapter.Hooks

	mu           sync.Mutex // never held across a call to hooks
	started      bool
	instructions bool
	open         [][]*call       // the calls of each reply whose results have not come back, oldest first
	settled      map[string]edit // by the ids in the agent's history
	finalText    string
	unheard      string // a refusal to stop, until a request carries it
}

func (gemini) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, settled: map[string]edit{}}
}

func (s *session) Request(h http.Header, r *wire.Request) (adapter.Reading, error) {
	instructions := h.Get(instructionsHeader) != ""
	mend(r, instructions)
	reading := classify(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		return reading, fmt.Errorf("%w: a model call came before SessionStart", adapter.ErrNoHooks)
	}
	if isMain(reading) {
		s.instructions, s.unheard = instructions, ""
	}
	err := s.settle(r.Messages)
	reading.Results = s.results(r.Messages)
	return reading, err
}

// classify goes by the tools on offer, since no header tells. A sub-agent is named after its prompt and its task.
func classify(r *wire.Request) adapter.Reading {
	if slices.ContainsFunc(r.Tools, func(t wire.Tool) bool { return t.Name == finishTool }) {
		return adapter.Reading{SubAgent: fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(r.System+r.Messages[0].Text)))}
	}
	return adapter.Reading{Side: len(r.Tools) == 0}
}

func isMain(r adapter.Reading) bool { return !r.Side && r.SubAgent == "" }

// settle finds the reply whose results end a history. Where the model gave no ids, Gemini CLI has made up its own.
func (s *session) settle(history []wire.Message) error {
	last := len(history) - 1
	for last > 0 && len(history[last].ToolResults) == 0 {
		last--
	}
	if last == 0 {
		return nil
	}
	echoed := history[last-1].ToolCalls
	at := s.replyOf(echoed)
	if at < 0 {
		return nil
	}
	calls := s.open[at]
	s.open = slices.Delete(s.open, at, at+1)
	ran := map[string]bool{} // a call that the agent refused has an error for its result, and no hook
	for _, r := range history[last].ToolResults {
		ran[r.CallID] = !r.IsError
	}
	for i, c := range calls {
		if ran[echoed[i].ID] && c.stage == proposed {
			return fmt.Errorf("%w: the tool %.80q ran without BeforeTool", adapter.ErrNoHooks, c.Name)
		}
		s.settled[strings.Clone(echoed[i].ID)] = c.edit
	}
	return nil
}

// replyOf returns the index of the open reply that a history echoes, or -1. Of equal ones, it takes one that is done.
func (s *session) replyOf(echoed []abi.ToolCall) int {
	sameID := func(c *call, e abi.ToolCall) bool { return c.ID == e.ID }
	sameCall := func(c *call, e abi.ToolCall) bool {
		_, old := s.settled[e.ID]
		return !old && c.Name == e.Name && likeness(c.Arguments, e.Arguments) == identical
	}
	for _, same := range []func(*call, abi.ToolCall) bool{sameID, sameCall} {
		found := -1
		for i, calls := range s.open {
			if slices.EqualFunc(calls, echoed, same) && (found < 0 || progress(calls) > progress(s.open[found])) {
				found = i
			}
		}
		if found >= 0 {
			return found
		}
	}
	return -1
}

func (s *session) results(history []wire.Message) map[string]abi.ToolResult {
	results := map[string]abi.ToolResult{}
	for _, m := range history {
		for _, r := range m.ToolResults {
			if e := s.settled[r.CallID]; e != (edit{}) {
				results[r.CallID] = e.apply(r)
			}
		}
	}
	return results
}

func (s *session) Replied(to adapter.Reading, reply *abi.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isMain(to) {
		s.finalText = reply.Text
	}
	var calls []*call
	for _, c := range reply.ToolCalls {
		calls = append(calls, &call{ToolCall: c, subAgent: to.SubAgent, input: c.Arguments})
	}
	if len(calls) > 0 && !to.Side {
		s.open = append(s.open, calls)
	}
}

func (s *session) Caller(name, arguments, _ string) (callID, subAgent string) {
	c := s.advance(mcpPrefix+name, arguments, begun)
	return c.ID, c.subAgent
}

func (s *session) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// A call is one that the model made. Hook messages name no call, so they are paired with these by their arguments.
type call struct {
	abi.ToolCall
	subAgent string

	// The rest belongs to the session's lock.
	stage stage
	input string // the arguments that it runs with
	began time.Time
	edit  edit
}

type stage int

const (
	proposed stage = iota
	begun
	ended
)

func progress(calls []*call) (sum stage) {
	for _, c := range calls {
		sum += c.stage
	}
	return sum
}

// advance moves on the call at this stage that is most like a message's. If there is none, it returns one without an id.
func (s *session) advance(name, input string, from stage) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, best := &call{began: time.Now()}, -1
	for _, calls := range slices.Backward(s.open) { // an old reply may be one that the agent dropped
		for _, c := range calls {
			if c.stage != from || c.Name != name || best == identical {
				continue
			}
			if like := likeness(c.input, input); like > best {
				found, best = c, like
			}
		}
	}
	found.stage++
	return found
}

const identical = math.MaxInt

// likeness counts the arguments on which two calls agree, since some tools tidy theirs before the hook.
func likeness(a, b string) (n int) {
	var x, y adapter.Object
	_, _ = json.Unmarshal([]byte(a), &x), json.Unmarshal([]byte(b), &y) // anything else has no arguments
	for key, value := range x {
		if other, ok := y[key]; ok && reflect.DeepEqual(value, other) {
			n++
		}
	}
	if n == len(x) && n == len(y) {
		return identical
	}
	return n
}

// An edit changes a result on its way to the model. Gemini CLI's hooks can replace one only with an error, and what
// they add is escaped.
type edit struct {
	abi.AfterToolDecision
	denied, answered bool
}

func (e edit) apply(r abi.ToolResult) abi.ToolResult {
	r.Output = history.Output(r.Output, &e.AfterToolDecision)
	r.IsError = e.denied || r.IsError && !e.answered
	return r
}
