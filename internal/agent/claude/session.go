package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A session is one episode's [adapter.Session]. It records only tool calls that the model made, so hook messages cannot make it grow.
type session struct {
	hooks adapter.Hooks

	mu      sync.Mutex
	started bool             // the agent's first hook has arrived
	calls   map[string]*call // the model's tool calls, by id
	workdir string           // the folder in which the next command starts
}

// A call is the session's record of one tool call that the model made.
type call struct {
	side     bool // the call came in the reply to a request outside any conversation, such as for a summary
	subAgent string
	hooked   bool // the call's PreToolUse hook has arrived
	done     bool // after_tool has fired for the call, or must not fire
	// result, if set, replaces the tool result that the model is sent; otherwise addition is appended to the real one. Claude Code's
	// hooks can neither answer a call nor replace a failed call's output, so the gateway edits the result in each request.
	result   *abi.ToolResult
	addition string
}

func (claude) Session(h adapter.Hooks) adapter.Session {
	return &session{hooks: h, calls: map[string]*call{}}
}

// update changes the record of a call under the lock, and returns the record as it was before. It ignores an unknown id.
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

func (s *session) Request(h http.Header, r *wire.Request) (adapter.RequestInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reading := adapter.RequestInfo{SubAgent: h.Get("X-Claude-Code-Agent-Id"), Results: map[string]abi.ToolResult{}}
	if class := h.Get("X-Claude-Code-Request-Class"); class == "compaction" || class == "auxiliary" {
		reading.SubAgent, reading.Side = "", true
	}
	if !s.started {
		return reading, adapter.ErrNoHooks
	}
	for _, m := range r.Messages {
		for _, result := range m.ToolResults {
			c := s.calls[result.CallID]
			switch {
			case c == nil:
			case c.result != nil:
				reading.Results[result.CallID] = *c.result
			case c.addition != "":
				result.Output = history.Output(result.Output, &abi.AfterToolDecision{Append: c.addition})
				reading.Results[result.CallID] = result
			case !c.hooked && !result.IsError: // a call that Claude Code itself refuses may skip the hooks
				return reading, fmt.Errorf("%w for the tool call %.80q", adapter.ErrNoHooks, result.CallID)
			}
		}
	}
	return reading, nil
}

func (s *session) Replied(to adapter.RequestInfo, reply *abi.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range reply.ToolCalls {
		s.calls[strings.Clone(c.ID)] = &call{side: to.Side, subAgent: to.SubAgent}
	}
}

func (s *session) Answered(result abi.ToolResult) {
	s.update(result.CallID, func(c *call) { c.done, c.result = true, &result })
}

// State implements [adapter.StatefulSession]. Claude Code keeps a command's working folder, and none of its variables.
func (s *session) State() (state string, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.workdir, s.workdir != ""
}

func (s *session) Caller(_, _, meta string) (callID, subAgent string) {
	callID = gjson.Get(meta, "claudecode/toolUseId").Str
	return callID, s.update(callID, func(*call) {}).subAgent
}

// These are Claude Code's names for the hooks that we use.
const (
	promptSubmit       = "UserPromptSubmit"
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
	stop               = "Stop"
)

func (s *session) Hook(message string) (string, error) {
	m := gjson.Parse(message)
	switch m.Get("hook_event_name").Str {
	case promptSubmit:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = true
	case preToolUse:
		return s.beforeTool(m)
	case postToolUse, postToolUseFailure:
		return s.afterTool(m)
	case stop:
		d, err := s.hooks.Stop(m.Get("last_assistant_message").Str)
		if err != nil || d.ContinueWith == nil {
			return adapter.Proceed, err
		}
		return adapter.JSON(object{"decision": "block", "reason": *d.ContinueWith}), nil
	}
	return adapter.Proceed, nil
}

// answer returns the answer to the hook message m, with these fields that are specific to its event.
func answer(m gjson.Result, fields object) string {
	fields["hookEventName"] = m.Get("hook_event_name").Str
	return adapter.JSON(object{"hookSpecificOutput": fields})
}

// readCall returns the call that a hook message is about, and whether it is a call to one of the harness's tools.
func readCall(m gjson.Result) (c *abi.ToolCall, toHarness bool) {
	c = &abi.ToolCall{ID: m.Get("tool_use_id").Str, Name: m.Get("tool_name").Str, Arguments: m.Get("tool_input").Raw}
	toHarness = strings.HasPrefix(c.Name, mcpPrefix)
	Adapter.Describe(c)
	return c, toHarness
}

func (s *session) beforeTool(m gjson.Result) (string, error) {
	c, toHarness := readCall(m)
	id, input := c.ID, c.Arguments
	deny := func(text string, isError bool) (string, error) {
		s.update(id, func(c *call) {
			c.done = true
			c.result = &abi.ToolResult{CallID: strings.Clone(id), Output: text, IsError: isError}
		})
		return answer(m, object{"permissionDecision": "deny", "permissionDecisionReason": text}), nil
	}
	known := s.update(id, func(c *call) { c.hooked = true })
	if known.side {
		return deny("No tool is available here.", true)
	}
	if toHarness {
		return adapter.Proceed, nil
	}
	d, err := s.hooks.BeforeTool(m.Get("agent_id").Str, c)
	switch {
	case err != nil:
		return "", err
	case d.Deny != nil:
		return deny(cmp.Or(*d.Deny, "The call was denied."), true)
	case d.Answer != nil:
		return deny(*d.Answer, false)
	case d.Command != nil:
		input, _ = sjson.Set(input, "command", *d.Command) // sjson does not fail on a simple key
	case d.Arguments != nil:
		input = *d.Arguments
	default:
		return adapter.Proceed, nil
	}
	return answer(m, object{"permissionDecision": "allow", "updatedInput": json.RawMessage(input)}), nil
}

func (s *session) afterTool(m gjson.Result) (string, error) {
	c, toHarness := readCall(m)
	id := c.ID
	was := s.update(id, func(c *call) { c.done = true })
	if was.done || toHarness { // a failed call fires both PostToolUse and PostToolUseFailure
		return adapter.Proceed, nil
	}
	s.mu.Lock()
	s.workdir = strings.Clone(m.Get("cwd").Str)
	s.mu.Unlock()
	out := readOutput(m)
	d, err := s.hooks.AfterTool(m.Get("agent_id").Str, &abi.AfterTool{
		Call: c, Output: out.text, ExitCode: out.exit, DurationMS: m.Get("duration_ms").Uint(),
	})
	if err != nil {
		return "", err
	}
	switch {
	case d.Output != nil:
		text := history.Output(out.text, d)
		s.update(id, func(c *call) {
			c.result = &abi.ToolResult{CallID: strings.Clone(id), Output: out.heading + text + out.footing, IsError: out.failed}
		})
	case d.Append != "" && out.picture: // an edited result holds only text, and would lose the picture
		return answer(m, object{"additionalContext": d.Append}), nil
	default:
		s.update(id, func(c *call) { c.addition = d.Append })
	}
	return adapter.Proceed, nil
}

// An output is what a tool returned, as read from a hook message.
type output struct {
	text string
	// heading and footing are what Claude Code writes before and after a tool's output when it sends that to the model.
	heading, footing string
	exit             int32
	failed, picture  bool
}

var exitHeading = text.LazyRegexp(`^Exit code (\d{1,9})(\n|$)`)

func readOutput(m gjson.Result) output {
	r := m.Get("tool_response")
	switch {
	case m.Get("error").Exists():
		text := m.Get("error").Str
		if found := exitHeading().FindStringSubmatch(text); found != nil {
			exit, _ := strconv.Atoi(found[1])
			return output{text: text[len(found[0]):], heading: fmt.Sprintf("Exit code %d\n", exit), exit: int32(exit), failed: true}
		}
		return output{text: text, exit: 1, failed: true}
	case r.IsArray(): // the output is that of one of the task's MCP servers
		text, onlyText := adapter.ContentText(r)
		return output{text: text, picture: !onlyText}
	case r.Get("stdout").Exists():
		out := output{text: strings.Trim(r.Get("stdout").Str+"\n"+r.Get("stderr").Str, "\n"), picture: r.Get("isImage").Bool()}
		if r.Get("returnCodeInterpretation").Exists() { // the field marks an exit code of 1 that is no failure, as from grep or diff
			out.exit = 1
		}
		if path := r.Get("persistedOutputPath").Str; path != "" {
			out.footing = "\nThe whole output is in " + path
		}
		return out
	case r.Get("file").Exists():
		return output{text: numberLines(r.Get("file.content").Str, r.Get("file.startLine").Int()), picture: r.Get("type").Str != "text"}
	case toolKinds[m.Get("tool_name").Str] == abi.ToolKindEdit: // the message has the whole file; the model gets only a confirmation
		path := cmp.Or(m.Get("tool_input.file_path").Str, m.Get("tool_input.notebook_path").Str)
		return output{text: "The file " + path + " has been written."}
	case r.Get("content.0.text").Exists(): // the output is a sub-agent's report
		return output{text: r.Get("content.0.text").Str}
	}
	return output{text: r.String()}
}

// numberLines writes a file's lines as Claude Code shows them to the model.
func numberLines(content string, first int64) string {
	var b strings.Builder
	for line := range strings.Lines(content) {
		fmt.Fprintf(&b, "%d\t%s", first, line)
		first++
	}
	return b.String()
}
