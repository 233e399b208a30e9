package codex

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A session carries out after_tool in the next request. Codex's own way to replace an output is to fail the call,
// which would end the script that made it.
type session struct {
	hooks adapter.Hooks

	mu      sync.Mutex // never held across a hook
	started bool
	nested  int                       // the calls that scripts have made
	threads map[string]*thread        // by sub-agent
	results map[string]abi.ToolResult // what the model is told in place of Codex's results
}

// A thread is the main agent or a sub-agent. Apart from the calls that are still open, it holds what has happened since
// its last request.
type thread struct {
	awaited map[string]abi.ToolCall // the model's calls, whose results have not come
	heard   map[string]bool         // the ids that hooks have named
	open    []*call
	outputs []*output
}

func (codex) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, threads: map[string]*thread{}, results: map[string]abi.ToolResult{}}
}

// with runs f on a thread, under the lock.
func (s *session) with(subAgent string, f func(*thread)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.threads[subAgent] == nil {
		s.threads[strings.Clone(subAgent)] = &thread{awaited: map[string]abi.ToolCall{}, heard: map[string]bool{}}
	}
	f(s.threads[subAgent])
}

func (s *session) Request(h http.Header, r *wire.Request) (reading adapter.Reading, err error) {
	kind, role := gjson.Get(h.Get("X-Codex-Turn-Metadata"), "request_kind").Str, h.Get("X-Openai-Subagent")
	reading.Side = kind != "" && kind != "turn" || role != "" && role != "collab_spawn"
	if role != "" {
		reading.SubAgent = h.Get("Thread-Id")
	}
	var fresh []*result
	var failed []*call
	s.with(reading.SubAgent, func(t *thread) {
		if !s.started {
			err = fmt.Errorf("%w: Codex called the model before its SessionStart hook", adapter.ErrNoHooks)
			return
		}
		fresh = t.take(r)
		if err = t.checkHeard(fresh); err == nil && len(fresh) > 0 {
			failed, t.heard = t.takeFailed(fresh), map[string]bool{}
		}
	})
	if err != nil {
		return reading, err
	}
	for _, c := range failed {
		if err := s.finish(reading.SubAgent, c); err != nil {
			return reading, err
		}
	}
	s.with(reading.SubAgent, func(t *thread) {
		t.outputs = carryOut(t.outputs, fresh)
		for _, res := range fresh {
			if res.changed {
				s.results[res.call.ID] = abi.ToolResult{CallID: res.call.ID, Output: res.String()}
			}
		}
		reading.Results = maps.Clone(s.results)
	})
	return reading, nil
}

// take returns the results in r that the thread has been waiting for. A script may give several under one id.
func (t *thread) take(r *wire.Request) (fresh []*result) {
	texts := map[string][]string{}
	var order []string
	for _, m := range r.Messages {
		for _, res := range m.ToolResults {
			if _, ok := t.awaited[res.CallID]; ok {
				texts[res.CallID] = append(texts[res.CallID], res.Output)
				if len(texts[res.CallID]) == 1 {
					order = append(order, res.CallID)
				}
			}
		}
	}
	for _, id := range order {
		fresh = append(fresh, newResult(t.awaited[id], strings.Join(texts[id], "\n")))
		delete(t.awaited, id)
	}
	return fresh
}

// sureCall matches a script that cannot complete unless a hooked tool has run.
var sureCall = text.LazyRegexp(`^\s*(//.*\n\s*)*((const|let|var) \w+ *= *|text\()?await tools\.(exec_command|apply_patch)\(`)

// checkHeard goes by what only a tool that ran would print, since a call that Codex cannot read fires no hook.
func (t *thread) checkHeard(fresh []*result) error {
	for _, r := range fresh {
		direct := (r.call.Name == shellTool || r.call.Name == patchTool) && r.head != "" && !t.heard[r.call.ID]
		inScript := r.call.Name == scriptTool && strings.HasPrefix(r.head, "Script completed") && len(t.heard) == 0
		if direct || inScript && sureCall().MatchString(r.call.Arguments) {
			return fmt.Errorf("%w: Codex ran %s without its PreToolUse hook", adapter.ErrNoHooks, r.call.Name)
		}
	}
	return nil
}

func (s *session) Replied(to adapter.Reading, reply *abi.Message) {
	if to.Side {
		return
	}
	s.with(to.SubAgent, func(t *thread) {
		for _, c := range reply.ToolCalls {
			c = abi.ToolCall{ID: strings.Clone(c.ID), Name: strings.Clone(c.Name), Arguments: strings.Clone(c.Arguments)}
			t.awaited[c.ID] = c
			delete(s.results, c.ID) // of an earlier call with the same id
		}
	})
}

func (*session) Caller(_, _, meta string) (callID, subAgent string) {
	m := gjson.Parse(meta)
	if id := m.Get("threadId").Str; id != m.Get("sessionId").Str {
		subAgent = id
	}
	return m.Get("callId").Str, subAgent
}
