package audit

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

const (
	maxFolder      = 1024
	devices        = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom"
	programFolders = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin"
)

// locate returns the absolute path that name refers to, with * for its unknown parts. It returns "" if that cannot be known.
func (s *shell) locate(name string) string {
	switch {
	case name == "" || strings.HasPrefix(name, unknown) || strings.Contains(name, "\n"):
		return ""
	case !path.IsAbs(name) && (s.folder == "" || strings.Contains(name, "://")):
		return ""
	case !path.IsAbs(name):
		name = s.folder + "/" + name
	}
	return path.Clean(strings.ReplaceAll(name, unknown, "*"))
}

// strictPath records a path unless it is in the workspace, a temporary folder or a harmless device. It is for paths that
// may be written, so unlike path it makes no exception for the system's programs.
func (s *shell) strictPath(name string) {
	at := s.locate(name)
	if at != "" && !within(at, s.workdir) && !within(at, "/tmp") && !within(at, "/var/tmp") && !within(at, "/dev/fd") && !oneOf(at, devices) {
		s.report.outside(s.from, at)
	}
}

// path reports a path that is only read, if it is outside the workspace. Unlike [shell.strictPath], it skips the system's programs.
func (s *shell) path(name string) {
	if !path.IsAbs(name) || !oneOf(path.Dir(path.Clean(name)), programFolders) {
		s.strictPath(name)
	}
}

func (s *shell) paths(names []string) {
	for _, name := range names {
		s.path(name)
	}
}

// program reports a program that is run by a path outside the workspace, unless the path is a system folder such as /usr or /opt.
func (s *shell) program(name string) {
	if at := s.locate(name); strings.Contains(name, "/") && !within(at, "/usr") && !within(at, "/opt") {
		s.path(at)
	}
}

// enter changes the working folder, and records the new one if it is outside the workspace.
func (s *shell) enter(name string) {
	s.strictPath(name)
	s.previous, s.folder = s.folder, s.locate(name)
	if len(s.folder) > maxFolder {
		s.giveUp("its working folder is too long to follow")
		s.folder = ""
	}
}

func (s *shell) changeFolder(verb string, args []string) {
	for len(args) > 0 && oneOf(args[0], "-L -P -e --") {
		args = args[1:]
	}
	if verb == "pushd" {
		s.pushed = append(s.pushed, s.folder)
	}
	switch last := len(s.pushed) - 1; {
	case verb == "popd" && last >= 0:
		s.folder, s.pushed = s.pushed[last], s.pushed[:last]
	case verb == "popd":
	case len(args) == 0:
		s.enter(home)
	case args[0] == "-":
		s.folder, s.previous = s.previous, s.folder
	default:
		s.enter(args[0])
	}
}

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// These list the names that agents' tools use for arguments that hold a folder, a command, a patch or paths.
const (
	folderKeys  = "workdir cwd working_directory directory dir_path"
	commandKeys = "command cmd"
	patchKeys   = "patch input"
	pathKeys    = "path paths file files filename file_path filePath file_paths absolute_path notebook_path target_file"
)

// toolCall analyses a call to any tool, by its shell command if it has one, or else by the names of its arguments.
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
	case isCommand && (kind == abi.ToolKindRead || kind == abi.ToolKindEdit): // here "command" is an editor's verb, such as "view"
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

// texts returns the strings in a JSON value that is a string or a list.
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

// patch records the files that a patch for Codex's apply_patch names, and reports whether text is such a patch.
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
