package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// A shell runs each command in a new bash, which inherits the previous bash's folder, variables and functions. A single long-lived
// bash could be killed or hung by any exit, open quote, redirection or endless loop.
type shell struct {
	bash    string
	timeout time.Duration
	home    string   // the folder in which the first command ran
	env     []string // the initial environment; nil once a command has saved its variables in the state field
	dir     string   // the working folder of the next command
	state   string   // bash source that restores variables and functions
}

// An ending says how a command ended.
type ending struct {
	code  int
	notes []string // remarks for the model, such as that the command timed out
}

func newShell(env []string, timeout time.Duration) (*shell, error) {
	bash, err := exec.LookPath("/bin/bash") // the path is absolute, since a task's PATH may not include bash
	if err != nil {
		return nil, errors.New("there is no /bin/bash; install it where the task runs")
	}
	home, err := os.Getwd()
	return &shell{bash: bash, timeout: timeout, home: home, env: env, dir: home}, err
}

// run runs a command, and writes its output to out. A command that cannot start counts as an ordinary failed command,
// since the model may be able to mend the cause.
func (s *shell) run(command string, out io.Writer) ending {
	end := ending{notes: s.checkDir()}
	code, timedOut, err := s.runBash(command, out)
	end.code = code
	switch {
	case err != nil:
		end.code = 126
		_, _ = fmt.Fprintf(out, "cannot run the command: %v\n", err)
	case timedOut:
		end.code = 124
		end.notes = append(end.notes, fmt.Sprintf("timed out after %v and was stopped; run long commands in the background", s.timeout))
	}
	end.notes = append(end.notes, s.checkDir()...)
	return end
}

// checkDir moves the shell out of its working folder if the folder is gone, and then returns a note that tells the model so.
func (s *shell) checkDir() []string {
	gone := s.dir
	if enterable(gone) {
		return nil
	}
	s.dir = "/"
	if enterable(s.home) {
		s.dir = s.home
	}
	return []string{fmt.Sprintf("the folder %s is gone; the shell is now in %s", gone, s.dir)}
}

func enterable(dir string) bool { return unix.Access(dir+"/.", unix.X_OK) == nil }

// runBash runs one command in a new bash, through [wrapperSource], and keeps the folder and variables that it leaves for the next.
func (s *shell) runBash(command string, out io.Writer) (code int, timedOut bool, err error) {
	if strings.ContainsRune(command, 0) {
		return 0, false, errors.New(`it holds a NUL byte, which bash cannot take; write one with printf '\0'`)
	}
	input, err := memoryFile(s.state + "\x00" + command + "\x00")
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = input.Close() }()
	saved, err := memoryFile("")
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = saved.Close() }()
	cmd := &exec.Cmd{
		Path: s.bash, Args: []string{"bash", "--norc", "-c", wrapper()}, Dir: s.dir,
		Env:         append([]string{"PWD=" + s.dir}, s.env...),
		ExtraFiles:  []*os.File{inputFD - 3: input, savedFD - 3: saved},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // a new session, so that a timeout kills only this command's processes
	}
	if code, timedOut, err = supervise(cmd, out, s.timeout); err != nil {
		return 0, false, err
	}
	s.loadState(saved)
	return code, timedOut, nil
}

// loadState reads the folder, variables and functions that bash saved after a command. If it saved nothing, the old values stay.
func (s *shell) loadState(saved *os.File) {
	data, err := io.ReadAll(io.NewSectionReader(saved, 0, maxState))
	if parts := strings.SplitN(string(data), "\x00", 4); err == nil && len(parts) == 4 {
		s.dir = strings.TrimSuffix(parts[1], "\n")
		s.state, s.env = parts[2], nil
	}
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

// Bash reads the saved variables and the command from inputFD, and writes its folder and the new variables to savedFD. The
// descriptors' numbers are far from those that scripts choose.
const (
	inputFD = 97
	savedFD = 98
)

const maxState = 32 << 20

// wrapperSource is the script that restores the shell's state, runs one command, and saves the state again. It saves after the command
// and also on exit, since the command may exit or may replace the trap. Options of `set` are not saved: a `set -e` that stayed on would
// cut later commands short. Extended globs are on while the state is read, because a function may need them to parse.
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

// wrapper returns wrapperSource on one line, so that the line numbers in bash's messages are those of the command.
var wrapper = sync.OnceValue(func() string {
	var names []string // expansions like ${!A@} that list all variables, without the subshell that compgen would need
	for _, first := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" {
		names = append(names, `"${!`+string(first)+`@}"`)
	}
	return strings.NewReplacer(
		"NAMES", strings.Join(names, " "), "INPUT", strconv.Itoa(inputFD), "SAVED", strconv.Itoa(savedFD), "\n", " ", "\t", "",
	).Replace(wrapperSource)
})

const (
	// grace is the time between SIGTERM and SIGKILL, in which a command that timed out can clean up and bash save its state.
	grace = 2 * time.Second
	// linger is how long output is still taken after a command has ended, such as that of a process substitution.
	linger = 50 * time.Millisecond
)

// supervise runs cmd, which must start a new session, until it ends or times out. Time for which the machine is
// suspended, or the command waits for a processor, does not count.
func supervise(cmd *exec.Cmd, out io.Writer, timeout time.Duration) (code int, timedOut bool, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, false, err
	}
	finish := collect(r, out)
	defer finish()
	cmd.Stdout, cmd.Stderr = w, w
	err = cmd.Start()
	_ = w.Close()
	if err != nil {
		return 0, false, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit status is read from cmd.ProcessState below
		close(ended)
	}()
	watching, stop := context.WithCancel(context.Background())
	defer stop()
	limited, cancel := limit.WithStretchedTimeout(watching, timeout, nil, limit.WatchSession(watching, cmd.Process.Pid))
	defer cancel()
	select {
	case <-ended:
	case <-limited.Done():
		timedOut = true
		signalSession(cmd.Process.Pid, unix.SIGTERM)
		select {
		case <-ended:
		case <-time.After(grace):
		}
		signalSession(cmd.Process.Pid, unix.SIGKILL)
		<-ended
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), timedOut, nil
	}
	return cmd.ProcessState.ExitCode(), timedOut, nil
}

// signalSession signals every process of a session, including the process groups that programs such as timeout make for
// themselves. It ignores errors, which come from processes that have just ended.
func signalSession(leader int, signal unix.Signal) {
	_ = unix.Kill(-leader, signal)
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		session, _ := unix.Getsid(pid)
		group, _ := unix.Getpgid(pid)
		if session == leader && group != leader {
			_ = unix.Kill(pid, signal)
		}
	}
}

// collect copies the pipe r to out until finish is called. Background processes may hold the pipe open for ever, so finish copies
// what is already buffered, and later output is read and discarded, so that those processes neither block nor get SIGPIPE.
func collect(r *os.File, out io.Writer) (finish func()) {
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(out, r)
		close(copied)
	}()
	return func() {
		_ = r.SetReadDeadline(time.Now().Add(linger))
		<-copied
		_ = r.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(out, r, pending(r))
		go func() {
			_, _ = io.Copy(io.Discard, r)
			_ = r.Close()
		}()
	}
}

// pending returns how many bytes wait in a pipe.
func pending(r *os.File) int64 {
	var n int
	if conn, err := r.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}
