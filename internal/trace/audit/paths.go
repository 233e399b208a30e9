package audit

import (
	"path"
	"strings"
)

const (
	maxFolder      = 1024
	devices        = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom"
	programFolders = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin"
)

// locate returns the absolute path that name means, with * for its unknown parts, or "".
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

// strictPath records a path that may be written, for which a system program is no excuse.
func (s *shell) strictPath(name string) {
	at := s.locate(name)
	if at != "" && !within(at, s.workdir) && !within(at, "/tmp") && !within(at, "/var/tmp") && !within(at, "/dev/fd") && !oneOf(at, devices) {
		s.report.outside(s.from, at)
	}
}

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

// program records a program that is named by its path, unless it came with the system.
func (s *shell) program(name string) {
	if at := s.locate(name); strings.Contains(name, "/") && !within(at, "/usr") && !within(at, "/opt") {
		s.path(at)
	}
}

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
