package shell

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Bash reads the state and a command from inputFD, and writes its folder and the new state to savedFD. The descriptors' numbers
// are far from those that scripts choose.
const (
	inputFD = 97
	savedFD = 98
)

const maxState = 32 << 20

// saveFunction defines the bash function that saves the state, at most once in a process. It leaves out the options that would cut
// later commands short or fill their output, such as `set -e` and `set -x`. Of the limits it keeps the soft ones that
// people raise: those on core files, open files and the stack.
const saveFunction = `
__cavesson_save() {
	[[ ${__cavesson_saved-} ]] && builtin return;
	__cavesson_options=$SHELLOPTS;
	builtin set +aeuvx;
	__cavesson_saved=1;
	builtin trap - DEBUG ERR RETURN;
	builtin printf '\0';
	builtin pwd;
	builtin printf '\0';
	for __cavesson_name in ALL_NAMES; do
		case $__cavesson_name in
			OWN_NAMES|__cavesson_*) ;;
			*) builtin declare -p "$__cavesson_name";;
		esac;
	done;
	builtin umask -p;
	for __cavesson_name in c n s; do
		builtin printf 'builtin ulimit -S%s ' "$__cavesson_name";
		builtin ulimit -S"$__cavesson_name";
	done;
	builtin declare -f;
	builtin alias -p;
	builtin shopt -p;
	for __cavesson_name in allexport noclobber noglob physical pipefail; do
		[[ :$__cavesson_options: != *:$__cavesson_name:* ]] || builtin echo "builtin set -o $__cavesson_name";
	done;
	builtin printf '\0\n';
} >&SAVED_FD 2>/dev/null;
`

// restoreState reads inputFD, restores the state, and leaves the command in a variable. Extended globs are on while the state
// is read, because a function may need them to parse.
const restoreState = `
IFS= read -r -d '' -u INPUT_FD __cavesson_state;
IFS= read -r -d '' -u INPUT_FD __cavesson_command;
exec INPUT_FD<&-;
shopt -s extglob;
export PWD;
eval "$__cavesson_state" 2>/dev/null;
builtin unset __cavesson_state;
`

// The state leaves out the variables that bash maintains itself.
var (
	// identityNames are those that bash takes from its environment if they are there, and never lets a command change.
	identityNames = strings.Fields("EUID GROUPS UID")
	// processNames are those that describe one bash process.
	processNames = strings.Fields(`_ BASH BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND
		BASH_EXECUTION_STRING BASH_LINENO BASH_MONOSECONDS BASH_REMATCH BASH_SOURCE BASH_SUBSHELL BASH_TRAPSIG BASH_VERSINFO
		BASH_VERSION BASH_XTRACEFD COMP_WORDBREAKS DIRSTACK EPOCHREALTIME EPOCHSECONDS FUNCNAME HISTCMD LINENO OPTIND
		PIPESTATUS PPID PWD RANDOM SECONDS SHELLOPTS SHLVL SRANDOM`)
)

// nameStarts holds the characters with which the name of a bash variable can start.
const nameStarts = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

// expand fills in a script's placeholders, and puts it on one line, so that the line numbers in bash's messages are the command's.
func expand(script string) string {
	script = strings.NewReplacer("SAVE_FUNCTION", saveFunction, "RESTORE_STATE", restoreState).Replace(script)
	return placeholders().Replace(script)
}

var placeholders = sync.OnceValue(func() *strings.Replacer {
	var all []string // expansions like ${!A@} that list all variables, without the subshell that compgen would need
	for _, first := range nameStarts {
		all = append(all, `"${!`+string(first)+`@}"`)
	}
	return strings.NewReplacer(
		"ALL_NAMES", strings.Join(all, " "), "OWN_NAMES", strings.Join(slices.Concat(identityNames, processNames), "|"),
		"INPUT_FD", strconv.Itoa(inputFD), "SAVED_FD", strconv.Itoa(savedFD), "\n", " ", "\t", "",
	)
})

// State returns what the next command would inherit.
func (s *Shell) State() State {
	state := State{Dir: []byte(s.dir), Script: []byte(s.state)}
	for _, entry := range s.env {
		state.Env = append(state.Env, []byte(entry))
	}
	return state
}

// Restore makes the next command inherit state, which may come from another shell.
func (s *Shell) Restore(state State) {
	s.dir, s.state, s.env = string(state.Dir), string(state.Script), nil
	for _, entry := range state.Env {
		s.env = append(s.env, string(entry))
	}
}

// input returns the file from which [restoreState] reads the state and a command.
func (s *Shell) input(command string) (*os.File, error) {
	return memoryFile(s.records(command))
}

func (s *Shell) records(command string) string { return s.state + "\x00" + command + "\x00" }

// loadState reads the last folder and state that bash saved whole. If it saved none, the old values stay.
func (s *Shell) loadState(saved *os.File) {
	data, err := io.ReadAll(io.NewSectionReader(saved, 0, maxState))
	if err != nil {
		return
	}
	// Each record is the folder and the state, between three NUL bytes.
	for parts := strings.Split(string(data), "\x00"); len(parts) > 3; parts = parts[3:] {
		s.dir, s.state = strings.TrimSuffix(parts[1], "\n"), parts[2]
		s.env = slices.DeleteFunc(slices.Clone(s.env), heldByState)
	}
}

// heldByState reports whether the state takes the place of an entry of the environment. It cannot for a name such as db.port,
// which bash only passes on to the programs that it starts.
func heldByState(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	if strings.HasPrefix(name, "BASH_FUNC_") { // an exported function
		return true
	}
	return isVariableName(name) && !slices.Contains(identityNames, name)
}

func isVariableName(name string) bool {
	return name != "" && strings.Contains(nameStarts, name[:1]) && strings.Trim(name, nameStarts+"0123456789") == ""
}

// memoryFile returns an anonymous file in memory that holds content. No command can delete it, and it works on a full disk.
func memoryFile(content string) (*os.File, error) {
	fd, err := unix.MemfdCreate("shell", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), "shell")
	if _, err := f.WriteAt([]byte(content), 0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
