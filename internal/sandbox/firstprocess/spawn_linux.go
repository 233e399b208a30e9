package firstprocess

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The shell's statuses for a command that did not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// spawn starts a command in a session of its own, or says why it cannot.
func spawn(r Request, streams []int) (pid int, failure *Result) {
	if err := unix.Access(r.Dir+"/.", unix.X_OK); err != nil {
		return 0, failed(exitCannotRun, "%s: cannot enter %s inside the fence: %v", r.Program, r.Dir, err)
	}
	path := find(r)
	if path == "" {
		return 0, failed(exitNotFound, "%s: not found inside the fence, which holds only the system folders and named inputs", r.Program)
	}
	pid, err := syscall.ForkExec(path, r.Argv, &syscall.ProcAttr{
		Dir:   r.Dir,
		Env:   r.Env,
		Files: []uintptr{uintptr(streams[0]), uintptr(streams[1]), uintptr(streams[2])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if errors.Is(err, unix.ENOENT) {
		return 0, failed(exitNotFound, "%s: its interpreter or loader is not found inside the fence", r.Program)
	} else if err != nil {
		return 0, failed(exitCannotRun, "%s: cannot be run: %v", r.Program, err)
	}
	return pid, nil
}

func failed(exit int, format string, args ...any) *Result {
	return &Result{Exit: exit, Message: fmt.Sprintf(format, args...)}
}

// find returns the first candidate that can be run, else one that exists, so
// that trying it gives the reason, else "".
func find(r Request) (found string) {
	for _, path := range candidates(r) {
		if !filepath.IsAbs(path) {
			path = r.Dir + "/" + path
		}
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil {
			continue
		}
		if st.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(path, unix.X_OK) == nil {
			return path
		}
		found = path
	}
	return found
}

// candidates searches the command's own PATH.
func candidates(r Request) (paths []string) {
	if strings.Contains(r.Program, "/") {
		return []string{r.Program}
	}
	for _, entry := range r.Env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			for _, dir := range filepath.SplitList(list) {
				paths = append(paths, filepath.Join(dir, r.Program))
			}
		}
	}
	return paths
}
