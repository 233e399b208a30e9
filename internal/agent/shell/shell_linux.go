package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// bash is an absolute path, since a task's PATH may not include bash.
const bash = "/bin/bash"

// A Shell runs each command in a new bash, which inherits the previous bash's folder, variables and functions. A single long-lived
// bash could be killed or hung by any exit, open quote, redirection or endless loop.
type Shell struct {
	// Timeout is how long one command may run.
	Timeout time.Duration

	home  string   // the folder in which the shell started
	env   []string // the environment of the next bash; once there is a state, only the variables that it cannot hold
	dir   string   // the working folder of the next command
	state string   // bash source that restores variables, functions, aliases and options

	nextPID int // see [Shell.StartNextAt]; 0 for none
}

// An Ending says how a command ended.
type Ending struct {
	Code  int
	Notes []string // remarks for the model, such as that the command timed out
	PID   int      // the process id of the command's bash, or 0 if it did not start
}

// New returns a shell in the current folder, with the environment env. It starts no process.
func New(env []string, timeout time.Duration) (*Shell, error) {
	if _, err := exec.LookPath(bash); err != nil {
		return nil, errors.New("there is no /bin/bash; install it where the task runs")
	}
	home, err := os.Getwd()
	return &Shell{Timeout: timeout, home: home, env: env, dir: home}, err
}

// Run runs a command, and writes its output to out. A command that cannot start counts as an ordinary failed command,
// since the model may be able to mend the cause.
func (s *Shell) Run(command string, out io.Writer) Ending {
	end := Ending{Notes: s.checkDir()}
	cmd := s.newBash(nil, "--norc", "-c", expand(loadScript))
	code, timedOut, err := s.runCommand(cmd, command, out)
	end.Code = code
	if cmd.Process != nil {
		end.PID = cmd.Process.Pid
	}
	switch {
	case err != nil:
		end.Code = 126
		_, _ = fmt.Fprintf(out, "cannot run the command: %v\n", err)
	case timedOut:
		end.Code = 124
		end.Notes = append(end.Notes, fmt.Sprintf("timed out after %v and was stopped; run long commands in the background", s.Timeout))
	}
	end.Notes = append(end.Notes, s.checkDir()...)
	return end
}

// checkDir moves the shell out of its working folder if the folder is gone, and then returns a note that tells the model so.
func (s *Shell) checkDir() []string {
	gone := s.dir
	if enterable(gone) || s.isLockedHome() {
		return nil
	}
	s.dir = "/"
	if enterable(s.home) {
		s.dir = s.home
	}
	return []string{fmt.Sprintf("the folder %s is gone; the shell is now in %s", gone, s.dir)}
}

// isLockedHome reports whether the shell is in the folder in which it started, and its user may not enter that folder. A task can start
// an agent there, as in /root. Commands then inherit the folder from this process.
func (s *Shell) isLockedHome() bool {
	return s.dir == s.home && errors.Is(unix.Access(s.dir+"/.", unix.X_OK), unix.EACCES)
}

func enterable(dir string) bool { return unix.Access(dir+"/.", unix.X_OK) == nil }

// commandScript restores the shell's state, runs one command, and saves the state again. It saves after the command and also on
// exit, since the command may exit or may replace the trap.
const commandScript = `
SAVE_FUNCTION
RESTORE_STATE
builtin trap '{ __cavesson_save; } 2>/dev/null' EXIT;
builtin eval -- "$__cavesson_command";
{ __cavesson_code=$?; __cavesson_save; builtin set +x; } 2>/dev/null;
builtin exit "$__cavesson_code"
`

// loadScript runs the script that comes first at inputFD. As an argument, a script would fill the output of ps, and `pkill -f` would
// match its words.
const loadScript = `IFS= read -r -d '' -u INPUT_FD __cavesson_run; eval "$__cavesson_run"`

// runCommand has cmd, a bash that runs [loadScript], run one command.
func (s *Shell) runCommand(cmd *exec.Cmd, command string, out io.Writer) (code int, timedOut bool, err error) {
	if strings.ContainsRune(command, 0) {
		return 0, false, errors.New(`it holds a NUL byte, which bash cannot take; write one with printf '\0'`)
	}
	input, err := memoryFile(expand(commandScript) + "\x00" + s.records(command))
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = input.Close() }()
	cmd.ExtraFiles[inputFD-3] = input
	s.prepareNextPID()
	return s.runAndSave(cmd, out, s.Timeout)
}

// Interactive returns an interactive bash with this shell's folder and state, which runs setUp before its first prompt. The caller
// gives it a terminal and starts it, and then closes input.
func (s *Shell) Interactive(setUp string) (cmd *exec.Cmd, input io.Closer, err error) {
	s.checkDir()
	file, err := s.input(setUp)
	if err != nil {
		return nil, nil, err
	}
	cmd = s.newBash(file, "--login", "--noprofile", "--norc", "-i")
	cmd.Env = append(cmd.Env, "PROMPT_COMMAND="+expand(`unset PROMPT_COMMAND; RESTORE_STATE builtin eval "$__cavesson_command"`))
	return cmd, file, nil
}

// newBash returns a bash in the shell's folder that can read input at inputFD. It gets a new session, so that a timeout kills
// only its own processes.
func (s *Shell) newBash(input *os.File, args ...string) *exec.Cmd {
	dir := s.dir
	if s.isLockedHome() {
		dir = ""
	}
	return &exec.Cmd{
		Path: bash, Args: append([]string{"bash"}, args...), Dir: dir,
		Env:         append([]string{"PWD=" + s.dir}, s.env...),
		ExtraFiles:  []*os.File{inputFD - 3: input, savedFD - 3: nil},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// runAndSave runs a bash from [Shell.newBash] to its end, and keeps the folder and the state that it saves.
func (s *Shell) runAndSave(cmd *exec.Cmd, out io.Writer, timeout time.Duration) (code int, timedOut bool, err error) {
	saved, err := memoryFile("")
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = saved.Close() }()
	cmd.ExtraFiles[savedFD-3] = saved
	if code, timedOut, err = supervise(cmd, out, timeout); err != nil {
		return 0, false, err
	}
	s.loadState(saved)
	return code, timedOut, nil
}
