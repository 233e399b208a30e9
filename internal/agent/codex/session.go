package codex

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A session is one episode's [adapter.Session]. It applies after_tool's decisions by editing the next model request, since Codex's
// own way to replace an output is to fail the call, which would abort any JavaScript that made the call.
type session struct {
	hooks adapter.Hooks

	mu          sync.Mutex                // never held while a harness's hook runs
	started     bool                      // the SessionStart hook has arrived
	hasStored   bool                      // the model's JavaScript may have stored a value for later
	scriptCalls int                       // how many tool calls the model's JavaScript has made
	threads     map[string]*thread        // by sub-agent, with "" for the main agent
	results     map[string]abi.ToolResult // what the model is told in place of Codex's results, by call id
}

// A thread is the state of the main agent or of one sub-agent.
type thread struct {
	awaited map[string]abi.ToolCall // the model's calls whose results no request has carried yet, by id
	hooked  map[string]bool         // the call ids that PreToolUse hooks have named since the last request with new results
	running []*call                 // the calls that have started and have not fired after_tool
	outputs []*output               // the outputs, with after_tool's edits, that no model request has carried yet
}

func (codex) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, threads: map[string]*thread{}, results: map[string]abi.ToolResult{}}
}

// withThread runs f on a sub-agent's thread, under the lock.
func (s *session) withThread(subAgent string, f func(*thread)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.threads[subAgent] == nil {
		s.threads[strings.Clone(subAgent)] = &thread{awaited: map[string]abi.ToolCall{}, hooked: map[string]bool{}}
	}
	f(s.threads[subAgent])
}

func (s *session) Request(h http.Header, r *wire.Request) (reading adapter.RequestInfo, err error) {
	kind, role := gjson.Get(h.Get("X-Codex-Turn-Metadata"), "request_kind").Str, h.Get("X-Openai-Subagent")
	reading.Side = kind != "" && kind != "turn" || role != "" && role != "collab_spawn"
	if role != "" {
		reading.SubAgent = h.Get("Thread-Id")
	}
	var fresh []*result
	var failed []*call
	s.withThread(reading.SubAgent, func(t *thread) {
		if !s.started {
			err = fmt.Errorf("%w: Codex called the model before its SessionStart hook", adapter.ErrNoHooks)
			return
		}
		fresh = t.takeResults(r)
		if err = t.checkHooked(fresh); err == nil && len(fresh) > 0 {
			failed = t.takeFailed(fresh)
			clear(t.hooked)
		}
	})
	if err != nil {
		return reading, err
	}
	for _, c := range failed {
		if err := s.fireAfterTool(reading.SubAgent, c); err != nil {
			return reading, err
		}
	}
	s.withThread(reading.SubAgent, func(t *thread) {
		t.outputs = applyEdits(t.outputs, fresh)
		for _, res := range fresh {
			if res.changed {
				s.results[res.call.ID] = abi.ToolResult{CallID: res.call.ID, Output: res.String()}
			}
		}
		reading.Results = maps.Clone(s.results)
	})
	return reading, nil
}

// takeResults returns the tool results in r that no earlier request carried. Several results with one call id are joined into one.
func (t *thread) takeResults(r *wire.Request) (fresh []*result) {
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

// startsWithCall matches JavaScript that starts with a shell or patch call, and so cannot complete without firing PreToolUse.
var startsWithCall = text.LazyRegexp(`^\s*(//.*\n\s*)*((const|let|var) \w+ *= *|text\()?await tools\.(exec_command|apply_patch)\(`)

// checkHooked fails if a result shows that a tool ran without its hook. A call that Codex cannot parse fires no hook either, so the
// check also requires the header that Codex puts only before the output of a tool that ran.
func (t *thread) checkHooked(fresh []*result) error {
	for _, r := range fresh {
		direct := (r.call.Name == shellTool || r.call.Name == patchTool) && r.head != "" && !t.hooked[r.call.ID]
		inScript := r.call.Name == scriptTool && strings.HasPrefix(r.head, "Script completed") && len(t.hooked) == 0
		if direct || inScript && startsWithCall().MatchString(r.call.Arguments) {
			return fmt.Errorf("%w: Codex ran %s without its PreToolUse hook", adapter.ErrNoHooks, r.call.Name)
		}
	}
	return nil
}

// exitCode matches the exit code in the header of a tool result. At most nine digits match, which always fit an int32.
var exitCode = text.LazyRegexp(`(?:Exit code:|exited with code) (-?\d{1,9})`)

// takeFailed removes and returns the running calls that these results show to have failed, and fills in their after_tool events.
// Codex fires no PostToolUse hook after a call that fails, unless it is a shell command that got as far as starting.
func (t *thread) takeFailed(fresh []*result) (failed []*call) {
	scriptsOver := slices.ContainsFunc(fresh, (*result).holdsOtherCalls) && !slices.ContainsFunc(fresh, (*result).scriptRuns)
	var thrown []string // the errors that aborted the model's JavaScript, in order
	for _, r := range fresh {
		if _, text, ok := strings.Cut(r.body(), "Script error:\n"); ok && strings.HasPrefix(r.head, "Script failed") {
			thrown = append(thrown, text)
		}
	}
	t.running = slices.DeleteFunc(t.running, func(c *call) bool {
		i := slices.IndexFunc(fresh, func(r *result) bool { return r.call.ID == c.id })
		// Codex itself applies an apply_patch in a shell command, so such a call can fail without a process ever starting.
		patchFailed := len(thrown) > 0 && strings.HasPrefix(thrown[0], patchTool) && strings.Contains(c.event.Call.Command, patchTool)
		switch {
		case i >= 0 && !strings.Contains(fresh[i].head, "Process running"):
			c.event.Output, c.event.ExitCode = fresh[i].body(), 1
			if code := exitCode().FindStringSubmatch(fresh[i].head); code != nil {
				n, _ := strconv.ParseInt(code[1], 10, 32)
				c.event.ExitCode = int32(n)
			}
		case inScript(c.id) && scriptsOver && (c.event.Call.Kind != abi.ToolKindShell || patchFailed):
			c.event.ExitCode = 1
			if len(thrown) > 0 {
				c.event.Output, thrown = thrown[0], thrown[1:]
			}
		default:
			return false
		}
		failed = append(failed, c)
		return true
	})
	return failed
}

func (s *session) Replied(to adapter.RequestInfo, reply *abi.Message) {
	if to.Side {
		return
	}
	s.withThread(to.SubAgent, func(t *thread) {
		for _, c := range reply.ToolCalls {
			c = abi.ToolCall{ID: strings.Clone(c.ID), Name: strings.Clone(c.Name), Arguments: strings.Clone(c.Arguments)}
			t.awaited[c.ID] = c
			s.hasStored = s.hasStored || c.Name == scriptTool && callsStore().MatchString(c.Arguments)
			delete(s.results, c.ID) // an earlier call may have had the same id
		}
	})
}

func (s *session) Answered(result abi.ToolResult) {
	s.withThread("", func(*thread) { s.results[result.CallID] = result })
}

var callsStore = text.LazyRegexp(`(^|[^\w.])store\s*\(`)

// State implements [adapter.StatefulSession].
func (s *session) State() (state string, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "", !s.hasStored
}

func (*session) Caller(_, _, meta string) (callID, subAgent string) {
	m := gjson.Parse(meta)
	if id := m.Get("threadId").Str; id != m.Get("sessionId").Str {
		subAgent = id
	}
	return m.Get("callId").Str, subAgent
}
