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

// A session pairs Gemini CLI's hook messages, which carry no call id, with the calls that the model made. It applies the
// harness's decisions by editing the tool results in later requests.
type session struct {
	hooks adapter.Hooks

	mu             sync.Mutex      // never held while a harness's hook runs
	started        bool            // the SessionStart hook has arrived
	instructions   bool            // the model may see the workspace's instruction files
	pending        [][]*call       // the calls of each reply whose results have not come back, oldest reply first
	edits          map[string]edit // the harness's edits to the results that have come back, by the call ids in the agent's history
	finalText      string          // the text of the main agent's latest reply
	unsentContinue string          // the stop hook's message to keep working, until the main agent's next model request
}

func (gemini) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, edits: map[string]edit{}}
}

func (s *session) Request(h http.Header, r *wire.Request) (adapter.RequestInfo, error) {
	instructions := h.Get(instructionsHeader) != ""
	restoreFirstMessage(r, instructions)
	reading := classify(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		return reading, fmt.Errorf("%w: a model call came before SessionStart", adapter.ErrNoHooks)
	}
	if isMain(reading) {
		s.instructions = instructions
		s.unsentContinue = ""
	}
	err := s.closeReply(r.Messages)
	reading.Results = s.results(r.Messages)
	return reading, err
}

// classify tells who made a request, since no header says. Only a sub-agent is offered [finishTool], and its id is a checksum of
// its system prompt and task. A request with no tools is outside any conversation, such as one for a summary.
func classify(r *wire.Request) adapter.RequestInfo {
	if slices.ContainsFunc(r.Tools, func(t wire.Tool) bool { return t.Name == finishTool }) {
		return adapter.RequestInfo{SubAgent: fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(r.System+r.Messages[0].Text)))}
	}
	return adapter.RequestInfo{Side: len(r.Tools) == 0}
}

func isMain(r adapter.RequestInfo) bool { return !r.Side && r.SubAgent == "" }

// closeReply handles the newest tool results in a request's history. It finds the model reply that made those calls, checks that
// each fired its hook, and stores their edits by the history's call ids, which Gemini CLI invents if the model gave none.
func (s *session) closeReply(history []wire.Message) error {
	last := len(history) - 1
	for last > 0 && len(history[last].ToolResults) == 0 {
		last--
	}
	if last == 0 {
		return nil
	}
	echoed := history[last-1].ToolCalls
	at := s.findReply(echoed)
	if at < 0 {
		return nil
	}
	calls := s.pending[at]
	s.pending = slices.Delete(s.pending, at, at+1)
	ran := map[string]bool{} // by call id; a call that Gemini CLI itself refused has an error result, and fires no hook
	for _, r := range history[last].ToolResults {
		ran[r.CallID] = !r.IsError
	}
	for i, c := range calls {
		if ran[echoed[i].ID] && c.stage == proposed {
			return fmt.Errorf("%w: the tool %.80q ran without BeforeTool", adapter.ErrNoHooks, c.Name)
		}
		s.edits[strings.Clone(echoed[i].ID)] = c.edit
	}
	return nil
}

// findReply returns the index in s.pending of the model reply that made these calls, or -1. It matches by id, or else by name and
// arguments. If several match, it takes the one whose calls have passed the most hooks.
func (s *session) findReply(echoed []abi.ToolCall) int {
	sameID := func(c *call, e abi.ToolCall) bool { return c.ID == e.ID }
	sameCall := func(c *call, e abi.ToolCall) bool {
		_, old := s.edits[e.ID]
		return !old && c.Name == e.Name && likeness(c.Arguments, e.Arguments) == identical
	}
	for _, same := range []func(*call, abi.ToolCall) bool{sameID, sameCall} {
		found := -1
		for i, calls := range s.pending {
			if slices.EqualFunc(calls, echoed, same) && (found < 0 || progress(calls) > progress(s.pending[found])) {
				found = i
			}
		}
		if found >= 0 {
			return found
		}
	}
	return -1
}

// results returns the tool results in history that the harness has edited, with the edits applied, by call id.
func (s *session) results(history []wire.Message) map[string]abi.ToolResult {
	results := map[string]abi.ToolResult{}
	for _, m := range history {
		for _, r := range m.ToolResults {
			if e := s.edits[r.CallID]; e != (edit{}) {
				results[r.CallID] = e.apply(r)
			}
		}
	}
	return results
}

func (s *session) Replied(to adapter.RequestInfo, reply *abi.Message) {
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
		s.pending = append(s.pending, calls)
	}
}

func (s *session) Answered(result abi.ToolResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range slices.Concat(s.pending...) {
		if c.ID == result.CallID && c.stage == proposed {
			c.stage = ended
			c.edit = edit{AfterToolDecision: abi.AfterToolDecision{Output: &result.Output}, denied: result.IsError, answered: !result.IsError}
		}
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

// A call is a tool call that the model made.
type call struct {
	abi.ToolCall
	subAgent string

	// session.mu guards stage, input, began and edit.
	stage stage
	input string // the call's arguments, after any rewriting
	began time.Time
	edit  edit
}

// A stage says how far a tool call has come: the model has proposed it, it has passed BeforeTool, or it is over.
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

// advance finds the pending call to the tool name, at the stage from, whose arguments are most like input, and moves it to the next
// stage. If there is no such call, it returns a new call without an id.
func (s *session) advance(name, input string, from stage) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, best := &call{began: time.Now()}, -1
	for _, calls := range slices.Backward(s.pending) { // newest first, since the agent may have dropped an old reply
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

// likeness counts the arguments on which two calls agree, and returns identical if all do. An exact match cannot be
// demanded, because some tools tidy their arguments before the hook.
func likeness(a, b string) (n int) {
	var x, y object
	_, _ = json.Unmarshal([]byte(a), &x), json.Unmarshal([]byte(b), &y) // text that is no JSON object counts as no arguments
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

// An edit changes a tool's result on its way to the model. Gemini CLI's hooks cannot do that job: they can replace a result
// only with an error, and what they add to one is escaped.
type edit struct {
	abi.AfterToolDecision
	denied, answered bool
}

func (e edit) apply(r abi.ToolResult) abi.ToolResult {
	r.Output = history.Output(r.Output, &e.AfterToolDecision)
	r.IsError = e.denied || r.IsError && !e.answered
	return r
}
