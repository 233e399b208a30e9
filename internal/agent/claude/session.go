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

// Claude Code's names for the hooks that we use.
const (
	promptSubmit       = "UserPromptSubmit"
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
	stop               = "Stop"
)

// proceed is the answer that changes nothing.
const proceed = "{}"

func (s *session) Hook(message string) (string, error) {
	m := gjson.Parse(message)
	switch m.Get("hook_event_name").Str {
	case promptSubmit:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.begun = true
	case preToolUse:
		return s.beforeTool(m)
	case postToolUse, postToolUseFailure:
		return s.afterTool(m)
	case stop:
		d, err := s.hooks.Stop(m.Get("last_assistant_message").Str)
		if err != nil || d.ContinueWith == nil {
			return proceed, err
		}
		return adapter.JSON(adapter.Object{"decision": "block", "reason": *d.ContinueWith}), nil
	}
	return proceed, nil
}

func answer(m gjson.Result, fields adapter.Object) string {
	fields["hookEventName"] = m.Get("hook_event_name").Str
	return adapter.JSON(adapter.Object{"hookSpecificOutput": fields})
}

// readCall reports whether the tool is the harness's own.
func readCall(m gjson.Result) (c *abi.ToolCall, own bool) {
	c = &abi.ToolCall{ID: m.Get("tool_use_id").Str, Name: m.Get("tool_name").Str, Arguments: m.Get("tool_input").Raw}
	own = strings.HasPrefix(c.Name, mcpPrefix)
	Adapter.Describe(c)
	return c, own
}

func (s *session) beforeTool(m gjson.Result) (string, error) {
	c, own := readCall(m)
	id, input := c.ID, c.Arguments
	deny := func(text string, isError bool) (string, error) {
		s.update(id, func(c *call) {
			c.done, c.result = true, &abi.ToolResult{CallID: strings.Clone(id), Output: text, IsError: isError}
		})
		return answer(m, adapter.Object{"permissionDecision": "deny", "permissionDecisionReason": text}), nil
	}
	if s.update(id, func(c *call) { c.hooked = true }).side {
		return deny("No tool is available here.", true)
	}
	if own {
		return proceed, nil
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
		input, _ = sjson.Set(input, "command", *d.Command) // a plain path does not fail
	case d.Arguments != nil:
		input = *d.Arguments
	default:
		return proceed, nil
	}
	return answer(m, adapter.Object{"permissionDecision": "allow", "updatedInput": json.RawMessage(input)}), nil
}

func (s *session) afterTool(m gjson.Result) (string, error) {
	c, own := readCall(m)
	id := c.ID
	if s.update(id, func(c *call) { c.done = true }).done || own { // a failure fires both of its hooks
		return proceed, nil
	}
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
	case d.Append != "" && out.picture: // an edited result is text alone
		return answer(m, adapter.Object{"additionalContext": d.Append}), nil
	default:
		s.update(id, func(c *call) { c.addition = d.Append })
	}
	return proceed, nil
}

// output is what a tool gave.
type output struct {
	text string
	// What the agent tells the model beside it.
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
	case r.Get("stdout").Exists():
		out := output{text: strings.Trim(r.Get("stdout").Str+"\n"+r.Get("stderr").Str, "\n"), picture: r.Get("isImage").Bool()}
		if r.Get("returnCodeInterpretation").Exists() { // an exit code of 1 that is no failure, as from grep or diff
			out.exit = 1
		}
		if path := r.Get("persistedOutputPath").Str; path != "" {
			out.footing = "\nThe whole output is in " + path
		}
		return out
	case r.Get("file").Exists():
		return output{text: numbered(r.Get("file.content").Str, r.Get("file.startLine").Int()), picture: r.Get("type").Str != "text"}
	case kinds[m.Get("tool_name").Str] == abi.ToolKindEdit: // whose message holds the whole file, which the model is not told
		return output{text: "The file " + cmp.Or(m.Get("tool_input.file_path").Str, m.Get("tool_input.notebook_path").Str) + " has been written."}
	case r.Get("content.0.text").Exists(): // a sub-agent's report
		return output{text: r.Get("content.0.text").Str}
	}
	return output{text: r.String()}
}

// numbered writes a file's lines as Claude Code shows them to the model.
func numbered(content string, first int64) string {
	var b strings.Builder
	for line := range strings.Lines(content) {
		fmt.Fprintf(&b, "%d\t%s", first, line)
		first++
	}
	return b.String()
}
