package audit

import "strings"

// A usage says which of a program's arguments are text, however much they look like paths.
type usage struct {
	text    string // options whose value is text
	script  bool   // the first operand is a pattern or script...
	instead string // ...unless one of these options gives it
}

func usageOf(name string) usage {
	switch strings.TrimRight(name, "0123456789.") {
	case "sed":
		return usage{"-e --expression", true, "-e --expression -f --file"}
	case "grep", "egrep", "fgrep", "zgrep", "rg", "ag":
		return usage{
			"-e --regexp -A -B -C -m -g --glob --type --include --exclude --exclude-dir",
			true, "-e --regexp -f --file --files",
		}
	case "awk", "gawk", "mawk":
		return usage{"-F -v", true, "-f"}
	case "jq", "yq":
		return usage{"", true, "-f"}
	case "python":
		return usage{text: "-c -m -k"}
	case "perl", "ruby", "node", "php":
		return usage{text: "-e -E --eval"}
	case "git":
		return usage{text: "-m --message --grep -S -G -e --format --pretty"}
	case "cut", "paste":
		return usage{text: "-d --delimiter --output-delimiter"}
	case "sort", "join", "column":
		return usage{text: "-t -s --field-separator"}
	}
	return usage{}
}

const (
	textOnly = "echo printf tr expr seq sleep basename dirname date read alias which type kill pkill pgrep exit return set unset true false :"
	writers  = "rm mv tee chmod chown touch truncate"
	copiers  = "cp ln install"
)

// operands records the arguments of a program that runs no other.
func (s *shell) operands(name string, args []string) {
	if oneOf(name, textOnly) {
		return
	}
	u := usageOf(name)
	operands := s.options(&u, args)
	if u.script && len(operands) > 0 {
		operands = operands[1:]
	}
	for i, operand := range operands {
		if key, value, _ := strings.Cut(operand, "="); name == "dd" && oneOf(key, "if of") {
			operand = value
		}
		if oneOf(name, writers) || oneOf(name, copiers) && i == len(operands)-1 {
			s.strictPath(operand)
		} else {
			s.path(operand)
		}
	}
	if strings.HasPrefix(name, "python") && len(args) > 1 && args[0] == "-m" {
		s.ran(args[1])
	}
}

// options records the paths that are joined to options, and returns the other arguments.
func (s *shell) options(u *usage, args []string) (operands []string) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			return append(operands, args[i+1:]...)
		}
		if !strings.HasPrefix(args[i], "-") {
			operands = append(operands, args[i])
			continue
		}
		option, value, joined := splitOption(args[i], u.text)
		u.script = u.script && !oneOf(option, u.instead)
		if isText := oneOf(option, u.text); isText && !joined {
			i++
		} else if !isText && strings.Contains(value, "/") {
			s.path(value)
		}
	}
	return operands
}

// splitOption takes --name=value and -Xvalue apart. Of a cluster such as -ne, it returns the option that takes text.
func splitOption(arg, text string) (option, value string, joined bool) {
	if strings.HasPrefix(arg, "--") {
		return strings.Cut(arg, "=")
	}
	for i := 1; i < len(arg); i++ {
		option, value = "-"+arg[i:i+1], arg[i+1:]
		if oneOf(option, text) || strings.HasPrefix(value, "/") || strings.HasPrefix(value, "..") {
			return option, value, value != ""
		}
		if c := arg[i] | 0x20; c < 'a' || c > 'z' {
			break
		}
	}
	return option, "", false
}
