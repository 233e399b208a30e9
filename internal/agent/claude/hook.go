package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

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
