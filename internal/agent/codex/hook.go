package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const (
	proceed = "{}"
	// maxPrinted keeps an answer, even one of nothing but quotes, within the kernel's limit on one argument.
	maxPrinted = 30_000
)

// A call is one that before_tool let run.
type call struct {
	id    string // Codex's
	begun time.Time
	told  abi.AfterTool
}

func (s *session) Hook(message string) (string, error) {
	m := gjson.Parse(message)
	subAgent, event := m.Get("agent_id").Str, m.Get("hook_event_name").Str
	switch {
	case event == "SessionStart":
		s.with("", func(*thread) { s.started = true })
	case strings.HasPrefix(m.Get("tool_name").Str, harnessSpace+"__"):
	case event == "PreToolUse" && s.isPart(subAgent, m):
	case event == "PreToolUse":
		return s.beforeTool(subAgent, m)
	case event == "PostToolUse":
		return proceed, s.afterTool(subAgent, m)
	case event == "Stop" && subAgent == "":
		return s.stop(m.Get("last_assistant_message").Str)
	}
	return proceed, nil
}

// isPart reports whether a hook is for the patch in a shell line that runs apply_patch. Codex applies that itself, and
// fires the patch's hooks in place of the line's last one. The harness hears only of the line.
func (s *session) isPart(subAgent string, m gjson.Result) (part bool) {
	s.with(subAgent, func(t *thread) {
		parent := m.Get("parent_tool_use_id").Str
		part = m.Get("tool_name").Str == patchTool &&
			slices.ContainsFunc(t.open, func(c *call) bool { return c.id == parent && c.told.Call.Kind == abi.ToolKindShell })
	})
	return part
}

func (s *session) stop(finalText string) (string, error) {
	d, err := s.hooks.Stop(finalText)
	if err != nil || d.ContinueWith == nil {
		return proceed, err
	}
	return adapter.JSON(table{"decision": "block", "reason": cmp.Or(strings.TrimSpace(*d.ContinueWith), "Continue.")}), nil
}

func (s *session) beforeTool(subAgent string, m gjson.Result) (string, error) {
	id, input := strings.Clone(m.Get("tool_use_id").Str), m.Get("tool_input")
	c := abi.ToolCall{ID: id, Name: toolName(m.Get("tool_name").Str), Arguments: input.Raw}
	c.Kind = kinds[c.Name]
	if c.Kind == abi.ToolKindShell {
		c.Command = input.Get("command").Str
	}
	s.with(subAgent, func(t *thread) {
		t.heard[id] = true
		if inScript(id) { // Codex's id is random, and a harness should see the same in every episode
			s.nested++
			c.ID = fmt.Sprint("exec-", s.nested)
		}
	})
	d, err := s.hooks.BeforeTool(subAgent, new(c))
	switch {
	case err != nil:
		return "", err
	case d.Deny != nil || d.Answer != nil:
		return s.skip(subAgent, id, c.Kind, d), nil
	}
	answer, err := s.rewrite(&c, d)
	if err == nil {
		s.with(subAgent, func(t *thread) { t.open = append(t.open, &call{id, time.Now(), abi.AfterTool{Call: &c}}) })
	}
	return answer, err
}

// rewrite applies d to c, and returns the answer that has Codex do the same.
func (s *session) rewrite(c *abi.ToolCall, d *abi.BeforeToolDecision) (string, error) {
	switch shell := c.Kind == abi.ToolKindShell; {
	case d.Command == nil && d.Arguments == nil:
		return proceed, nil
	case d.Command != nil && shell:
		c.Command, c.Arguments = *d.Command, shellInput(*d.Command)
	case d.Arguments == nil || shell || !wire.IsObject(*d.Arguments):
		return "", s.hooks.Cannot(abi.HookBeforeTool, "give a shell tool a new command, and any other tool a JSON object of arguments")
	case c.Name == patchTool && gjson.Get(*d.Arguments, "command").Type != gjson.String:
		return "", s.hooks.Cannot(abi.HookBeforeTool, `Codex's apply_patch needs its patch; keep that under "command" in the arguments`)
	default:
		c.Arguments = *d.Arguments
	}
	return runWith(strings.ToValidUTF8(c.Arguments, "\uFFFD")), nil
}

// skip keeps a call from running. A blocked call throws in a script, so there an answer is printed by a command.
func (s *session) skip(subAgent, id string, kind abi.ToolKind, d *abi.BeforeToolDecision) string {
	text := *cmp.Or(d.Deny, d.Answer)
	switch {
	case !inScript(id):
		s.with(subAgent, func(*thread) { s.results[id] = abi.ToolResult{CallID: id, Output: text, IsError: d.Deny != nil} })
	case d.Deny == nil && kind == abi.ToolKindShell:
		if len(text) > maxPrinted || strings.ContainsRune(text, 0) {
			standIn := &output{shell: true, was: "(the answer to " + id + ")", now: text}
			s.with(subAgent, func(t *thread) { t.outputs = append(t.outputs, standIn) })
			text = standIn.was
		}
		return runWith(shellInput("printf %s '" + strings.ReplaceAll(text, "'", `'\''`) + "'"))
	}
	return verdict("deny", "permissionDecisionReason", cmp.Or(strings.TrimSpace(text), "(no reason)"))
}

func shellInput(line string) string { return `{"command":` + wire.Quote(line) + "}" }

func runWith(input string) string { return verdict("allow", "updatedInput", json.RawMessage(input)) }

func verdict(decision, key string, value any) string {
	return adapter.JSON(table{"hookSpecificOutput": table{"hookEventName": "PreToolUse", "permissionDecision": decision, key: value}})
}

// unknownExit is the exit code of a command that the transcript does not show.
const unknownExit = -1

func (s *session) afterTool(subAgent string, m gjson.Result) error {
	var c *call
	id := m.Get("tool_use_id").Str
	if s.isPart(subAgent, m) {
		id = m.Get("parent_tool_use_id").Str
	}
	s.with(subAgent, func(t *thread) {
		if i := slices.IndexFunc(t.open, func(c *call) bool { return c.id == id }); i >= 0 {
			c = t.open[i]
			t.open = slices.Delete(t.open, i, i+1)
		}
	})
	if c == nil { // it was answered
		return nil
	}
	c.told.Output = cutWarning().ReplaceAllString(m.Get("tool_response").String(), "")
	if m.Get("tool_name").Str != "Bash" {
		_, c.told.Output = unwrap(c.told.Output)
	} else if code := m.Get("exit_code"); code.Type == gjson.Number {
		c.told.ExitCode = int32(code.Int())
	} else {
		c.told.ExitCode = unknownExit
	}
	return s.finish(subAgent, c)
}

// finish fires after_tool, and leaves its decision for the next request.
func (s *session) finish(subAgent string, c *call) error {
	out := &output{id: c.id, shell: c.told.Call.Kind == abi.ToolKindShell, was: c.told.Output}
	c.told.DurationMS = uint64(time.Since(c.begun).Milliseconds())
	d, err := s.hooks.AfterTool(subAgent, &c.told)
	if err != nil {
		return err
	}
	out.now = history.Output(out.was, d)
	s.with(subAgent, func(t *thread) { t.outputs = append(t.outputs, out) })
	return nil
}
