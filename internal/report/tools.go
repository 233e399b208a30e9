package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

func (s *step) settings(setup *transcript.SettingsChange) {
	s.Title, s.Edit, s.Unseen = "Tools and parameters", "set these", false
	s.add("Tools added", showTools(setup.Tools), nil).add("Tools hidden", strings.Join(setup.Hidden, "\n"), nil)
	if list := setup.Offered; list != nil {
		s.add("Tools kept", cmp.Or(strings.Join(list.Keep, "\n"), "(none)"), nil).add("Tools added", showTools(list.Add), nil)
		s.fact("for one call only")
	}
	if setup.Params != nil {
		params, _ := json.Marshal(setup.Params) // This cannot fail, since the value was decoded from JSON.
		s.add("Model parameters", string(params), nil)
	}
}

func showTools(tools []abi.Tool) string {
	var b strings.Builder
	for _, t := range tools {
		fmt.Fprintf(&b, "%s: %s\n%s\n", t.Name, t.Description, t.Schema)
	}
	return b.String()
}

func showCalls(calls []abi.ToolCall) string {
	var b strings.Builder
	for _, c := range calls {
		fmt.Fprintf(&b, "[call of %s] %s\n", c.Name, cmp.Or(c.Command, c.Arguments))
	}
	return b.String()
}
