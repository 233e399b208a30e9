package firstprocess

import (
	"errors"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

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
