package firstprocess

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// become changes the ids of every thread, through libc if there is one. It
// needs signal handlers that protect removes.
func become(ids *IDs) error {
	if ids == nil {
		return nil
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(ids.GID, ids.GID, ids.GID); err != nil {
		return err
	}
	return syscall.Setresuid(ids.UID, ids.UID, ids.UID)
}

// protect puts this process beyond the reach of the commands, and keeps from
// them what it inherited.
func protect(plan Plan) error {
	unix.Umask(0o022)
	var dumpable uintptr
	if slices.Contains(plan.Skip, ForbidTracing) {
		dumpable = 1 // giving up root has cleared it
	}
	return errors.Join(
		plan.do(CloseDescriptors, closeOnExec),
		during(string(ForbidTracing), unix.Prctl(unix.PR_SET_DUMPABLE, dumpable, 0, 0, 0)),
		// The control socket reports the launcher's death at any moment. This
		// is for when we are too stuck to read it.
		during("follow the launcher", unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)),
		during("turn core dumps off", unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})),
		during("reset signals", resetSignals()),
	)
}

func closeOnExec() error {
	if err := unix.CloseRange(ControlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("%w; the fence needs Linux 5.12 or later", err)
	}
	return nil
}

// resetSignals removes Go's handlers, because the kernel lets no signal from
// inside reach a first process that has no handler for it. Commands then also
// start with nothing ignored or blocked, however cavesson was started.
func resetSignals() error {
	const lastSignal, maskSize = 64, 8
	var byDefault [4]uint64 // a struct sigaction that says SIG_DFL
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		// The runtime preempts with SIGURG, and a stray one does no harm.
		if sig == unix.SIGKILL || sig == unix.SIGSTOP || sig == unix.SIGURG {
			continue
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0)
		if errno != 0 {
			return errno
		}
	}
	return unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
}

// confine restricts the calling thread, and so all that it forks, for good.
func confine(plan Plan) error {
	var keep []uintptr
	if plan.Image.asRoot() {
		keep = RootCapabilities
	}
	if err := plan.do(DropCapabilities, func() error { return dropCapabilities(keep) }); err != nil {
		return err
	}
	if err := during("set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return err
	}
	if err := plan.do(EnforceLandlock, func() error { return landlock(plan.Landlock) }); err != nil {
		return err
	}
	return plan.do(InstallFilter, func() error { return installFilter(plan.Filter) })
}

// RootCapabilities are all that root keeps in an image. They reach only the
// files of the one user that is mapped.
var RootCapabilities = []uintptr{unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID}

func dropCapabilities(keep []uintptr) error {
	var kept [2]unix.CapUserData // the ambient set empties with the inheritable one
	for c := uintptr(0); ; c++ {
		if slices.Contains(keep, c) {
			kept[0].Permitted |= 1 << c
			kept[0].Effective |= 1 << c
			continue
		}
		// Under bubblewrap we hold none, and so may not drop any from the bounding
		// set. It has done that for those it knows, and no_new_privs covers the rest.
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) && c > 0 { // EINVAL: past the kernel's last
			break
		} else if err != nil {
			return err
		}
	}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0])
}

func installFilter(filter []byte) error {
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(filter))),
	}
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// SocketABI is the first Landlock ABI that governs socket files, and the last
// whose rights we use.
const SocketABI = 9

const (
	reading   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	rewriting = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	changing  = reading | rewriting | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir |
		ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | ll.AccessFSRefer
)

// LandlockABI returns the ABI that a Plan can ask for on this kernel, or 0.
// ABI 1 counts as none: it forbids moving a file to another folder.
func LandlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil || abi < 2 {
		return 0
	}
	return min(abi, SocketABI)
}

// handled returns all that abi can forbid, of what we do forbid. No rule grants
// socket files, which leaves those whose server is inside.
func handled(abi int) (attr ll.RulesetAttr) {
	attr.HandledAccessFS = ll.AccessFSRefer<<1 - 1
	for since, right := range map[int]uint64{3: ll.AccessFSTruncate, 5: ll.AccessFSIoctlDev, SocketABI: ll.AccessFSResolveUnix} {
		if abi >= since {
			attr.HandledAccessFS |= right
		}
	}
	if abi >= 6 {
		attr.Scoped = ll.ScopeAbstractUnixSocket
	}
	return attr
}

// landlock restricts the calling thread. It makes the calls itself, since the
// library's own way covers every thread, and may settle for less in silence.
func landlock(p Landlock) error {
	if p.ABI == 0 {
		if p.Terminals != 0 { // a link to /proc/self/fd could make it a command's working folder
			closeAll(p.Terminals)
		}
		return nil
	}
	attr := handled(p.ABI)
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer closeAll(fd)
	r := ruleset{fd, attr.HandledAccessFS}
	// A rule follows the inode, so that for /dev/null covers a nil stream too.
	rules := map[string]uint64{"/": reading, "/proc": rewriting, "/dev": rewriting, "/dev/null": rewriting}
	for _, path := range p.Writable {
		rules[path] = changing
	}
	for path, rights := range rules {
		if err := r.allowPath(path, rights); err != nil {
			return during(path, err)
		}
	}
	if p.Terminals != 0 {
		if err := r.allow(p.Terminals, rewriting); err != nil {
			return err
		}
	}
	return ll.LandlockRestrictSelf(fd, 0)
}

type ruleset struct {
	fd      int
	handled uint64
}

func (r ruleset) allowPath(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil // a later mount has covered it
	} else if err != nil {
		return err
	}
	return r.allow(fd, rights)
}

// allow grants rights at and below fd, and closes it.
func (r ruleset) allow(fd int, rights uint64) error {
	defer closeAll(fd)
	if !isFolder(fd) {
		rights &= rewriting | ll.AccessFSExecute
	}
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: rights & r.handled, ParentFd: fd}, 0)
}
