package fence

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
	"github.com/cavesson-dev/cavesson/internal/sandbox/intercept"
)

// interception is the state of a fence's one seccomp listener.
type interception struct {
	calls []string       // the system calls that wait for the hub
	hub   *intercept.Hub // nil if err is set
	err   error          // why this host gives the fence no listener
}

// Intercept returns a listener for some of the system calls that [Spec.Intercept] named. From now on, every process in the fence waits
// for its answer to them. It may be called any number of times, also while commands run.
func (f *Fence) Intercept(calls []string) (*intercept.Listener, error) {
	if f.closeCalled.Load() {
		return nil, ErrClosed
	}
	for _, call := range calls {
		if !slices.Contains(f.interception.calls, call) {
			return nil, fmt.Errorf("the fence was started without %s in Spec.Intercept", call)
		}
	}
	if f.interception.err != nil {
		return nil, f.interception.err
	}
	return f.interception.hub.Listen(calls), nil
}

// startIntercepting gives the fence its seccomp listener. That must happen before any command runs, and for all the calls that anyone
// will want, because the kernel allows a process one listener, whose filter cannot change.
func (f *Fence) startIntercepting(ctx context.Context, spec Spec) error {
	calls := slices.Concat(spec.Intercept, socketCalls, ipcCalls, linkCalls)
	oneID := f.policy.Image && !f.policy.SeveralUsers
	if oneID {
		calls = append(calls, idCalls...)
	}
	if spec.hasTestsSide() && !f.forTests && f.policy.Landlock < firstprocess.SignalABI {
		calls = append(calls, signalCalls...)
	}
	if f.policy.Image {
		calls = append(calls, intercept.Renames...)
	}
	slices.Sort(calls)
	f.interception.calls = slices.Compact(calls)
	program, err := interceptFilter(f.interception.calls)
	if err != nil {
		return err
	}
	result, files, err := f.callForFiles(ctx, firstprocess.Request{Intercept: program}, 2)
	switch {
	case err != nil:
		return err
	case result.Errno == unix.EBUSY: // The fence still holds, and most programs will not notice.
		f.interception.err = errors.New("something else already intercepts system calls here, such as WSL's mirrored networking or LXD")
		return nil
	case result.Errno != 0:
		return fmt.Errorf("intercept system calls: %w", result.Errno)
	}
	if f.interception.hub, err = intercept.NewHub(files[0], files[1]); err != nil {
		return err
	}
	f.serveOwn(socketCalls, f.onSocketCall)
	f.serveOwn(ipcCalls, func(*intercept.Call) { f.usedIPC.Store(true) })
	f.serveOwn(linkCalls, func(*intercept.Call) { f.links.Add(1) })
	if f.policy.Image {
		f.serveOwn(intercept.Renames, f.onRename)
	}
	if oneID {
		go f.watchForSecondUser(f.interception.hub.Listen(idCalls))
	}
	return nil
}

// serveOwn has one of the fence's own handlers answer calls until the fence ends.
func (f *Fence) serveOwn(calls []string, handle func(*intercept.Call)) {
	listener := f.interception.hub.Listen(calls)
	go func() {
		_ = listener.ServeRaw(func(c *intercept.Call) error {
			handle(c)
			return nil
		})
	}()
}

// callForFiles sends the first process a request that it answers with count files, unless the result has an Errno.
func (f *Fence) callForFiles(ctx context.Context, request firstprocess.Request, count int) (firstprocess.Result, []*os.File, error) {
	ours, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return firstprocess.Result{}, nil, err
	}
	defer closeFiles(ours, theirs)
	reply := int(theirs.Fd())
	result, err := f.call(ctx, request, &streams{fds: [3]int{reply, reply, reply}})
	if err != nil || result.Errno != 0 {
		return result, nil, err
	}
	var fds []int
	err = whenReadable(ours, func(socket int) (err error) {
		fds, err = firstprocess.Receive(socket)
		return err
	})
	if err != nil {
		return result, nil, err
	}
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "fence"))
	}
	if len(files) != count { // The kernel drops descriptors that this process has no room for.
		closeFiles(files...)
		return result, nil, unix.EMFILE
	}
	return result, files, nil
}

// changesFile holds the flags with which open can change a file.
const changesFile = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// interceptRules has the rules for the calls of which only some uses are intercepted, or that have a way around them to be closed.
// Any other call is intercepted every time.
var interceptRules = map[string][]rule{
	"open": {{"open", choose(1, bpf.JumpBitsSet, []uint32{changesFile}, ask, allow)}},
	"openat": {
		{"openat", choose(2, bpf.JumpBitsSet, []uint32{changesFile}, ask, allow)},
		absent("openat2"), // Its flags are behind a pointer.
	},
	"ptrace": {
		{"ptrace", choose(0, bpf.JumpEqual, []uint32{unix.PTRACE_ATTACH, unix.PTRACE_SEIZE}, ask, allow)},
		absent("pidfd_getfd"), // It would copy another process's open file.
	},
	// With CLONE_PARENT, a new process would pass for a child of its creator's parent.
	"execve":     append(always(ask, "execve"), refuseIf("clone", 0, bpf.JumpBitsSet, unix.CLONE_PARENT)),
	"socketcall": {askAboutNewSockets},
	"fcntl":      askAboutOwner("fcntl"),
	"ioctl":      askAboutOwner("ioctl"),
}

// interceptFilters holds the compiled programs of [interceptFilter], by their calls.
var interceptFilters sync.Map

func interceptFilter(calls []string) ([]byte, error) {
	key := strings.Join(calls, " ")
	if program, ok := interceptFilters.Load(key); ok {
		return program.([]byte), nil
	}
	var rules []rule
	for _, call := range calls {
		special, ok := interceptRules[call]
		if !ok {
			special = always(ask, call)
		}
		rules = append(rules, special...)
	}
	program, err := compile(rules)
	if err != nil {
		return nil, err
	}
	interceptFilters.Store(key, program)
	return program, nil
}
