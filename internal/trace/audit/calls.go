package audit

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// The names that agents give to their tools' arguments.
const (
	folderKeys  = "workdir cwd working_directory directory dir_path"
	commandKeys = "command cmd"
	patchKeys   = "patch input"
	pathKeys    = "path paths file files filename file_path filePath file_paths absolute_path notebook_path target_file"
)

func (s *shell) toolCall(call abi.ToolCall) {
	var args map[string]any
	err := json.Unmarshal([]byte(call.Arguments), &args)
	if err != nil && call.Command == "" && strings.TrimSpace(call.Arguments) != "" && !s.patch(call.Arguments) {
		s.report.unparsed(s.from, "the arguments are not a JSON object")
	}
	for key := range strings.FieldsSeq(folderKeys) {
		if dir, _ := args[key].(string); dir != "" {
			s.enter(expandHome(dir))
		}
	}
	if call.Command != "" {
		s.script(call.Command)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(args)) {
		s.argument(call.Kind, key, args[key])
	}
}

func (s *shell) argument(kind abi.ToolKind, key string, value any) {
	text, isText := value.(string)
	switch isCommand := oneOf(key, commandKeys); {
	case (isCommand || oneOf(key, patchKeys)) && s.patch(text):
	case isCommand && (kind == abi.ToolKindRead || kind == abi.ToolKindEdit): // a verb, such as "view"
	case isCommand && isText:
		s.script(text)
	case isCommand:
		words := texts(value)
		s.grant(strings.Join(words, " "))
		s.run(words, nil)
	case oneOf(key, pathKeys) || key == "pattern" && kind == abi.ToolKindRead && strings.Contains(text, "**"):
		for _, name := range texts(value) {
			s.strictPath(expandHome(name))
		}
	}
}

func texts(value any) (list []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}

// patch reads the file names in the format of Codex's apply_patch, and reports whether text has that format.
func (s *shell) patch(text string) bool {
	if !strings.HasPrefix(strings.TrimSpace(text), "*** Begin Patch") {
		return false
	}
	for line := range strings.Lines(text) {
		if verb, name, ok := strings.Cut(line, ": "); ok && strings.HasPrefix(verb, "*** ") {
			s.strictPath(strings.TrimSpace(name))
		}
	}
	return true
}
