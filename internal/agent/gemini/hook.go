package gemini

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// proceed is the answer that changes nothing.
const proceed = "{}"

func (s *session) Hook(message string) (string, error) {
	m := gjson.Parse(message)
	name, input := m.Get("tool_name").Str, "{}"
	if v := m.Get("tool_input"); wire.IsObject(v.Raw) {
		input = v.Raw
	}
	switch event, ours := m.Get("hook_event_name").Str, strings.HasPrefix(name, mcpPrefix); {
	case event == "SessionStart":
		s.locked(func() { s.started = true })
	case event == "BeforeTool" && ours:
		return s.beforeOurs(name, input), nil
	case event == "BeforeTool":
		return s.beforeTool(name, input)
	case event == "AfterTool" && !ours:
		return proceed, s.afterTool(name, input, m.Get("tool_response"))
	case event == "AfterAgent":
		return s.stop()
	}
	return proceed, nil
}

func described(c *call, name, input string) *abi.ToolCall {
	told := &abi.ToolCall{ID: c.ID, Name: name, Arguments: input}
	Adapter.Describe(told)
	return told
}

// beforeOurs takes out an argument that Gemini CLI adds to every tool's schema for its own use.
func (s *session) beforeOurs(name, input string) string {
	c := s.advance(name, input, proposed)
	bare, err := sjson.Delete(input, "wait_for_previous")
	if err != nil || bare == input {
		return proceed
	}
	s.locked(func() { c.input = bare })
	return rewrite(bare)
}

func (s *session) beforeTool(name, input string) (string, error) {
	c := s.advance(name, input, proposed)
	d, err := s.hooks.BeforeTool(c.subAgent, described(c, name, input))
	if err != nil {
		return "", err
	}
	if d.Arguments != nil && !wire.IsObject(*d.Arguments) {
		return "", s.hooks.Cannot(abi.HookBeforeTool, "the new arguments are not a JSON object; write one")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.input, c.began = input, time.Now()
	switch text := cmp.Or(d.Deny, d.Answer); {
	case text != nil:
		c.stage, c.edit = ended, edit{abi.AfterToolDecision{Output: text}, d.Deny != nil, d.Deny == nil}
		return block(*text), nil
	case d.Command != nil:
		c.input = setRaw(input, "command", wire.Quote(*d.Command))
	case d.Arguments != nil:
		c.input = *d.Arguments
	default:
		return proceed, nil
	}
	return rewrite(c.input), nil
}

func (s *session) afterTool(name, input string, response gjson.Result) error {
	c := s.advance(name, input, begun)
	told := &abi.AfterTool{Call: described(c, name, input)}
	var instructions, cut bool
	s.locked(func() { instructions, told.DurationMS = s.instructions, uint64(time.Since(c.began).Milliseconds()) })
	out := readOutput(name, response)
	if kind := told.Call.Kind; !instructions && (kind == abi.ToolKindRead || kind == abi.ToolKindEdit) {
		out.text, cut = withoutFound(out.text)
	}
	told.Output, told.ExitCode = out.text, out.exitCode
	d, err := s.hooks.AfterTool(c.subAgent, told)
	if err != nil {
		return err
	}
	e := edit{AfterToolDecision: *d}
	if d.Output != nil {
		e.Output = new(out.with(*d.Output))
	} else if cut {
		e.Output = &out.text
	}
	s.locked(func() { c.edit = e })
	return nil
}

// stop repeats, once, a refusal that led to no request: Gemini CLI drops the hundredth in a row.
func (s *session) stop() (string, error) {
	var text, unheard string
	s.locked(func() { text, unheard, s.unheard = s.finalText, s.unheard, "" })
	if unheard != "" {
		return block(unheard), nil
	}
	d, err := s.hooks.Stop(text)
	if err != nil || d.ContinueWith == nil {
		return proceed, err
	}
	s.locked(func() { s.unheard = *d.ContinueWith })
	return block(*d.ContinueWith), nil
}

func block(reason string) string { return answer(adapter.Object{"decision": "deny", "reason": reason}) }

func rewrite(input string) string {
	return answer(adapter.Object{"hookSpecificOutput": adapter.Object{"tool_input": json.RawMessage(input)}})
}

// answer writes ASCII only, since Gemini CLI decodes a hook's output in pieces that may split a character.
func answer(o adapter.Object) string {
	var b strings.Builder
	for _, r := range adapter.JSON(o) {
		if r < 0x80 {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// output is what a tool gave, apart from what Gemini CLI puts around it.
type output struct {
	head, text, tail string
	exitCode         int32
}

const (
	untrustedClose   = "</untrusted_context>"
	untrustedEscaped = "&lt;/untrusted_context&gt;"
	// timedOut is the status that timeout(1) gives.
	timedOut = 124
)

var (
	shellHead = text.LazyRegexp(`^<untrusted_context[^>\n]*>\n(Output: )?`)
	shellTail = text.LazyRegexp(`(?:\nExit Code: (\d+))?(?:\nSignal: (\w+))?(?:\nBackground PIDs: [^\n]*)?(?:\nProcess Group PGID: \d+)?\n` + untrustedClose + `$`)
	signals   = map[string]int{"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGILL": 4, "SIGABRT": 6, "SIGFPE": 8, "SIGKILL": 9, "SIGSEGV": 11, "SIGPIPE": 13, "SIGTERM": 15}
)

func readOutput(tool string, response gjson.Result) output {
	var texts []string
	for _, part := range response.Get("llmContent").Array() {
		if text := cmp.Or(part.Str, part.Get("text").Str); text != "" {
			texts = append(texts, text)
		}
	}
	out := output{text: strings.Join(texts, "")}
	if message := response.Get("error.message"); message.Exists() { // which is all that the model gets
		return output{text: message.Str, exitCode: 1}
	}
	if tool == shellTool {
		out.unwrap(response.Get("returnDisplay").Str)
	}
	return out
}

// unwrap takes what Gemini CLI would show a person. That is the bare output, unless there is none, so it settles which
// lines are the command's own.
func (o *output) unwrap(display string) {
	if o.head = shellHead().FindString(o.text); o.head == "" {
		if strings.HasPrefix(display, "Blocked: ") {
			o.exitCode = 1
		}
		return
	}
	body, from := o.text[len(o.head):], 0
	if escaped := strings.ReplaceAll(display, untrustedClose, untrustedEscaped); strings.HasPrefix(body, escaped) {
		from = len(escaped)
	}
	from = max(from, len(body)-4096) // the tail is short
	at := shellTail().FindStringSubmatchIndex(body[from:])
	if at == nil {
		o.head = ""
		return
	}
	o.text, o.tail = strings.ReplaceAll(body[:from+at[0]], untrustedEscaped, untrustedClose), body[from+at[0]:]
	if o.text == "(empty)" && display != o.text {
		o.text = ""
	}
	o.exitCode = status(o.text, o.head, shellTail().FindStringSubmatch(o.tail))
}

func status(text, head string, tail []string) int32 {
	code, _ := strconv.ParseInt(tail[1], 10, 32) // none means 0
	switch signal, _ := strconv.Atoi(tail[2]); {
	case code == 0 && tail[2] != "":
		return int32(128 + cmp.Or(signal, signals[tail[2]]))
	case !strings.HasSuffix(head, "Output: ") && strings.HasPrefix(text, "Command was automatically cancelled"):
		return timedOut
	}
	return int32(code)
}

// with returns what the model would have been told if the tool had given text.
func (o *output) with(text string) string {
	if o.head != "" {
		text = cmp.Or(strings.ReplaceAll(text, untrustedClose, untrustedEscaped), "(empty)")
	}
	return o.head + text + o.tail
}
