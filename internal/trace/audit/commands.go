package audit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// run reads one simple command. input is its here-document, if it has one.
func (s *shell) run(words []string, input *syntax.Word) {
	if len(words) == 0 {
		return
	}
	if s.layers >= maxLayers {
		s.giveUp("it is nested too deeply")
		return
	}
	s.layers++
	defer func() { s.layers-- }()
	name, args := path.Base(words[0]), words[1:]
	s.program(words[0])
	s.ran(name)
	switch valued, wraps := wrapper(name); {
	case wraps:
		s.inSubshell(!oneOf(name, "command builtin"), func() { s.run(s.unwrap(name, valued, args), input) })
	case oneOf(name, "cd pushd popd"):
		s.changeFolder(name, args)
	case oneOf(name, "sh bash dash ash ksh zsh"):
		s.inSubshell(true, func() { s.nestedShell(args, input) })
	case name == "eval":
		s.parse(strings.Join(args, " "))
	case name == "trap" && len(args) > 1:
		s.inSubshell(true, func() { s.parse(args[0]) })
	case name == "find":
		s.find(args)
	case name == "[" || name == "test":
		s.test(args)
	default:
		s.operands(name, args)
	}
}

func (s *shell) ran(name string) {
	if _, counted := s.report.Commands[name]; counted {
		s.programs = append(s.programs, name)
	}
}

// wrapper knows the programs that run the rest of their line, and their options that take a value.
func wrapper(name string) (valued string, ok bool) {
	switch name {
	case "env":
		return "-u --unset -C --chdir -S --split-string", true
	case "sudo", "doas":
		return "-u --user -g --group -h -p -C -D --chdir -T -U", true
	case "xargs":
		return "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s", true
	case "timeout":
		return "-s --signal -k --kill-after", true
	case "nice", "ionice", "watch":
		return "-n -c --adjustment --interval", true
	case "stdbuf", "strace":
		return "-i -o -e", true
	case "time":
		return "-f -o", true
	case "exec":
		return "-a", true
	}
	return "", oneOf(name, "command builtin nohup setsid busybox")
}

func (s *shell) unwrap(name, valued string, args []string) []string {
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case name == "command" && oneOf(arg, "-v -V"):
			return nil
		case oneOf(arg, valued) && len(args) > 1:
			args = args[1:]
			if name == "env" && oneOf(arg, "-S --split-string") {
				return []string{"eval", strings.Join(args, " ")}
			}
			s.wrapperOption(name+arg, args[0])
		case strings.HasPrefix(arg, "-") || oneOf(name, "env sudo") && strings.Contains(arg, "="):
			option, value, _ := strings.Cut(arg, "=")
			s.wrapperOption(name+option, value)
		case name == "timeout":
			return args[1:]
		default:
			return args
		}
	}
	return nil
}

func (s *shell) wrapperOption(option, value string) {
	if oneOf(option, "env-C env--chdir sudo-D sudo--chdir") {
		s.enter(value)
	} else if oneOf(option, "xargs-a xargs--arg-file time-o strace-o") {
		s.path(value)
	}
}

func (s *shell) nestedShell(args []string, input *syntax.Word) {
	inline := false
	for ; len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")); args = args[1:] {
		if option := args[0]; !strings.HasPrefix(option, "--") {
			inline = inline || strings.Contains(option, "c")
			if strings.ContainsAny(option, "oO") && len(args) > 1 {
				args = args[1:]
			}
		}
	}
	switch {
	case inline && len(args) > 0:
		s.parse(args[0])
		s.paths(args[1:])
	case len(args) == 0 && input != nil:
		s.parse(s.parts(input.Parts, true))
	default:
		s.operands("sh", args)
	}
}

func (s *shell) find(args []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case oneOf(arg, "-exec -execdir -ok -okdir"):
			end := slices.IndexFunc(args, func(a string) bool { return a == ";" || a == "+" })
			if end < 0 {
				end = len(args)
			}
			s.inSubshell(true, func() { s.run(args[:end], nil) })
			args = args[min(end+1, len(args)):]
		case len(args) > 0 && oneOf(arg, "-name -iname -path -ipath -wholename -regex -iregex -lname -printf -perm -type -maxdepth -mindepth -size"):
			args = args[1:]
		case !strings.HasPrefix(arg, "-") && !oneOf(arg, "( ) !"):
			s.path(arg)
		}
	}
}

// test names a path only after an operator such as -f.
func (s *shell) test(args []string) {
	for i := 1; i < len(args); i++ {
		if oneOf(args[i-1], "-b -c -d -e -f -h -L -p -r -s -S -w -x") {
			s.path(args[i])
		}
	}
}
