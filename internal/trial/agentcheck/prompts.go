package agentcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// prompts are tasks that an agent might take for something else.
func (s *suite) prompts() []*scenario {
	intact := func(name, shows, text string) *scenario {
		return &scenario{instruction: text, checks: []check{{name, shows, func(o *outcome) error {
			arrived := slices.ContainsFunc(o.first().Messages, func(m wire.Message) bool { return strings.Contains(m.Text, text) })
			return cmp.Or(expect(arrived, "the first request does not hold the task"), expect(!o.sent("the first file"), "a file was pasted in"), o.finished())
		}}}}
	}
	return []*scenario{
		intact("task-dash", "a task that starts with - arrives intact", "--help -p\n\n\"'$HOME' `id` é\\n\n"+usualTask),
		intact("task-slash", "so does one with /help, @file and !command", "/help @first.txt\n!ls\n"+usualTask),
		intact("task-large", "so does one of 1 MB", strings.Repeat("Nine more lines follow. ", 1_000_000/24)+usualTask),
	}
}
