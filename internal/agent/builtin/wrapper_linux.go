package builtin

import (
	"strconv"
	"strings"
	"sync"
)

// The descriptors on which bash reads the old state and the command, and writes its folder and the new state.
// They are far from those that scripts choose.
const (
	inputFD = 97
	savedFD = 98
)

const maxState = 32 << 20

// The state is saved after the command and also on exit, since the command may exit or may replace the trap.
// Options of `set` are left out on purpose: a `set -e` that stayed on would cut later commands short.
// Extended globs are on while the state is read, because a function may need them to parse.
const wrapperSource = `
__cavesson_save() {
	[[ ${__cavesson_saved-} ]] && builtin return;
	__cavesson_saved=1;
	builtin set +aeuvx;
	builtin trap - DEBUG ERR RETURN;
	builtin printf '\0';
	builtin pwd;
	builtin printf '\0';
	for __cavesson_name in NAMES; do
		case $__cavesson_name in
			BASH|BASH_*|BASHOPTS|BASHPID|SHELLOPTS|EUID|UID|PPID|GROUPS|FUNCNAME|PIPESTATUS|DIRSTACK|PWD|SHLVL|_) ;;
			RANDOM|SRANDOM|SECONDS|EPOCHSECONDS|EPOCHREALTIME|LINENO|HISTCMD|OPTIND|COMP_WORDBREAKS|__cavesson_*) ;;
			*) builtin declare -p "$__cavesson_name";;
		esac;
	done;
	builtin umask -p;
	builtin declare -f;
	builtin alias -p;
	builtin shopt -p;
	builtin printf '\0';
} >&SAVED 2>/dev/null;
IFS= read -r -d '' -u INPUT __cavesson_state;
IFS= read -r -d '' -u INPUT __cavesson_command;
exec INPUT<&-;
shopt -s extglob;
export PWD;
eval "$__cavesson_state" 2>/dev/null;
builtin unset __cavesson_state;
builtin trap '{ __cavesson_save; } 2>/dev/null' EXIT;
builtin eval -- "$__cavesson_command";
{ __cavesson_code=$?; __cavesson_save; builtin set +x; } 2>/dev/null;
builtin exit "$__cavesson_code"
`

// wrapper returns the script on one line, so that bash's messages count lines from the command's first.
var wrapper = sync.OnceValue(func() string {
	var names []string // of all variables, without the subshell that compgen would need
	for _, first := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" {
		names = append(names, `"${!`+string(first)+`@}"`)
	}
	return strings.NewReplacer(
		"NAMES", strings.Join(names, " "), "INPUT", strconv.Itoa(inputFD), "SAVED", strconv.Itoa(savedFD), "\n", " ", "\t", "",
	).Replace(wrapperSource)
})
