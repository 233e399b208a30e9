package gemini

import (
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

var number = adapter.Shape{Name: "a number", Fits: adapter.Is[float64]}

// allowed are the settings that only tune the agent's work. None holds text, in which Gemini CLI expands variables.
var allowed = adapter.Allowed{
	"context": adapter.Group, "context.fileFiltering": adapter.Group, "experimental": adapter.Group,
	"general": adapter.Group, "model": adapter.Group, "tools": adapter.Group, "tools.shell": adapter.Group,

	"context.includeDirectoryTree":                    adapter.Toggle,
	"context.fileFiltering.respectGitIgnore":          adapter.Toggle,
	"context.fileFiltering.enableRecursiveFileSearch": adapter.Toggle,
	"context.fileFiltering.enableFuzzySearch":         adapter.Toggle,
	"experimental.enableAgents":                       adapter.Toggle,
	"general.topicUpdateNarration":                    adapter.Toggle,
	"model.compressionThreshold":                      number,
	"model.maxSessionTurns":                           number,
	"tools.shell.enableShellOutputEfficiency":         adapter.Toggle,
	"tools.shell.inactivityTimeout":                   number,
	"tools.truncateToolOutputThreshold":               number,
	"useWriteTodos":                                   adapter.Toggle,
}

// stringOrComment matches strings too, so that a "//" inside one is left alone.
var stringOrComment = text.LazyRegexp(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)

func (gemini) Settings(content string) (kept string, dropped []string, err error) {
	return allowed.SiftJSON(withoutComments(string(text.Decode([]byte(content)))), facts.Title)
}

// withoutComments keeps the numbers of the lines.
func withoutComments(text string) string {
	return stringOrComment().ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == '"' {
			return s
		}
		return " " + strings.Repeat("\n", strings.Count(s, "\n"))
	})
}
