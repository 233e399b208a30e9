package codex

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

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
