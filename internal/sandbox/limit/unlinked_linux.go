package limit

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	descriptorsPerLook = 8192
	descriptorsInAudit = 1 << 20
)

// unlinked is the size of the files that are open and have no name.
type unlinked struct {
	memory, disk int64
	memoryOf     map[string]int64 // the part of memory that each process holds; a shared file counts for one of them
	partial      bool             // some descriptors could not be inspected

	seen map[fileID]bool
}

type fileID struct{ device, inode uint64 }

// unlinked measures the unlinked files that these processes hold open, given their folders in the fence's /proc. It is quick,
// but cannot see into a process that forbids tracing.
func (t *tree) unlinked(processes []string) unlinked {
	return t.searchDescriptors(processes, descriptorsPerLook, func(_ *unlinked, dir string, fds []string) bool {
		return !t.onDisk(dir+"/fdinfo/", fds)
	})
}

// allUnlinked is a slower unlinked that also sees into processes that forbid tracing, such as gpg-agent and the built-in
// agent.
func (t *tree) allUnlinked() unlinked {
	return t.searchDescriptors(t.onHost(), descriptorsInAudit, t.borrow)
}

// searchDescriptors looks at no more than left descriptors. Where a process forbids tracing, it passes their numbers to
// account, which reports whether it could account for them all.
func (t *tree) searchDescriptors(processes []string, left int, account func(u *unlinked, dir string, fds []string) bool) unlinked {
	u := unlinked{memoryOf: map[string]int64{}, seen: map[fileID]bool{}}
	for _, dir := range processes {
		fds, err := names(dir+"/fd", left)
		for _, fd := range fds {
			var st unix.Stat_t
			if unix.Stat(dir+"/fd/"+fd, &st) == nil {
				t.count(&u, dir, &st)
			}
		}
		if errors.Is(err, fs.ErrPermission) { // The process forbids tracing, or has ended.
			fds, err = names(dir+"/fdinfo", left)
			mayHide := errors.Is(err, fs.ErrPermission) || !account(&u, dir, fds)
			if mayHide && resident(read(dir, "status")) > 0 {
				u.partial = true
			}
		}
		left -= len(fds)
		if left == 0 {
			u.partial = true
			break
		}
	}
	return u
}

func (t *tree) count(u *unlinked, process string, st *unix.Stat_t) {
	id, bytes := fileID{st.Dev, st.Ino}, st.Blocks*512
	if st.Nlink > 0 || u.seen[id] {
		return
	}
	u.seen[id] = true
	if st.Dev == memfdDevice() {
		u.memory += bytes
		u.memoryOf[process] += bytes
	} else if t.tmpfs[st.Dev] == "" {
		u.disk += bytes
	}
}

// borrow counts a process's files through copies of its descriptors, which the owner of its user namespace may take.
// dir is its folder in the host's /proc.
func (t *tree) borrow(u *unlinked, dir string, fds []string) (all bool) {
	if !t.onDisk(dir+"/fdinfo/", fds) {
		return true
	}
	process, err := unix.PidfdOpen(int(number(path.Base(dir))), 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	for _, fd := range fds {
		copied, err := unix.PidfdGetfd(process, int(number(fd)), 0)
		if errors.Is(err, unix.EBADF) { // The descriptor has been closed since.
			continue
		}
		if err != nil {
			return false
		}
		var st unix.Stat_t
		if unix.Fstat(copied, &st) == nil {
			t.count(u, dir, &st)
		}
		_ = unix.Close(copied)
	}
	return true
}

// onDisk reports whether any of the descriptors in the fdinfo folder dir may be a file in a writable folder. fdinfo tells a
// descriptor's mount, but not its size.
func (t *tree) onDisk(dir string, infos []string) bool {
	return slices.ContainsFunc(infos, func(fd string) bool {
		info, err := os.ReadFile(dir + fd)
		return errors.Is(err, fs.ErrPermission) || t.disks[sum(string(info), "mnt_id:")]
	})
}

// memfdDevice is the device of every file that memfd_create makes.
var memfdDevice = sync.OnceValue(func() uint64 {
	var st unix.Stat_t
	if fd, err := unix.MemfdCreate("", unix.MFD_CLOEXEC); err == nil {
		_ = unix.Fstat(fd, &st) // If this fails, such files count as disk.
		_ = unix.Close(fd)
	}
	return st.Dev
})
