package checkpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/fileattr"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// maxFingerprinted bounds the bytes that one fingerprint reads, since the agent waits for it.
const maxFingerprinted = 256 << 20

// A Fingerprinter tells whether commands have left two fences with the same files. It stores nothing, and is not safe for concurrent use.
type Fingerprinter struct {
	recorder *Recorder
	sums     map[stamp]string // the digests of the files that have been read
	room     int64            // how many more bytes the present fingerprint may read
}

// Fingerprinter turns r into a Fingerprinter, for a fence whose agent has state that no checkpoint can hold. Do not use r again.
func (r *Recorder) Fingerprinter() *Fingerprinter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.places, func(p *place) bool { return p.target == fence.State }); i >= 0 {
		_ = r.places[i].top.Close()
		r.places = slices.Delete(r.places, i, i+1)
	}
	return &Fingerprinter{recorder: r, sums: map[stamp]string{}}
}

// Close lets go of the fence's folders.
func (f *Fingerprinter) Close() { f.recorder.Close() }

// Take returns a digest of the names, rights, owners and contents of all that has changed in the fence. It leaves out the agent's own
// folder, the files' times, and two caches of those times: Python's compiled files, and the part of git's index that holds them.
func (f *Fingerprinter) Take(ctx context.Context) (string, error) {
	r := f.recorder
	if r.err != nil {
		return "", r.err
	}
	if _, err := r.fence.History(); err != nil { // it fails if the fence has state outside its files
		return "", err
	}
	if err := r.scan(ctx); err != nil {
		return "", err
	}
	f.room = maxFingerprinted
	sum := sha256.New()
	for _, p := range r.places {
		if err := f.addFolder(sum, p, p.top, p.last, p.start, p.target+"/"); err != nil {
			return "", err
		}
	}
	return digest.Sum(sum), nil
}

// addFolder adds how the open folder dir differs from start, which may be nil.
func (f *Fingerprinter) addFolder(sum hash.Hash, p *place, dir *os.File, n, start *node, path string) error {
	if start != nil {
		for _, old := range sortedByName(start.children) {
			if n.child(old.name) == nil && old.name != "__pycache__" {
				_, _ = fmt.Fprintf(sum, "deleted %q\n", path+old.name)
			}
		}
	}
	for _, child := range sortedByName(n.children) {
		if child.name == "__pycache__" {
			continue
		}
		if err := f.add(sum, p, dir, child, start.child(child.name), path+child.name); err != nil {
			return err
		}
	}
	return nil
}

func sortedByName(nodes []*node) []*node {
	return slices.SortedFunc(slices.Values(nodes), func(a, b *node) int { return strings.Compare(a.name, b.name) })
}

// add adds n, an entry of the open folder dir, unless it is still as it was at the start. start may be nil.
func (f *Fingerprinter) add(sum hash.Hash, p *place, dir *os.File, n, start *node, path string) error {
	if !n.is(unix.S_IFDIR) {
		if start != nil && start.stamp == n.stamp {
			return nil
		}
		content, err := f.contentOf(p, dir, n, path)
		_, _ = fmt.Fprintf(sum, "%q %o %d %d %v %q\n", path, n.mode, n.uid, n.gid, n.isShared(), content)
		return err
	}
	if start == nil || start.mode != n.mode || start.uid != n.uid || start.gid != n.gid {
		_, _ = fmt.Fprintf(sum, "%q %o %d %d\n", path, n.mode, n.uid, n.gid)
	}
	opened, err := openFolder(dir, n.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	var opaque [1]byte
	if _, err := unix.Lgetxattr(fileattr.At(dir, n.name), opaqueName, opaque[:]); err == nil {
		_, _ = fmt.Fprintf(sum, "opaque %q\n", path)
	}
	return f.addFolder(sum, p, opened, n, start, path+"/")
}

// contentOf returns a link's target, a digest of a regular file, or "" for anything else.
func (f *Fingerprinter) contentOf(p *place, dir *os.File, n *node, path string) (string, error) {
	switch {
	case n.is(unix.S_IFLNK):
		return os.Readlink(fileattr.At(dir, n.name))
	case !n.is(unix.S_IFREG):
		return "", nil
	case f.sums[n.stamp] != "":
		return f.sums[n.stamp], nil
	}
	f.room -= n.size
	if f.room < 0 {
		return "", errors.New("too much has been written")
	}
	fd, err := openQuietly(int(dir.Fd()), n.name, 0)
	if err != nil {
		return "", os.NewSyscallError("open", err)
	}
	file := os.NewFile(uintptr(fd), n.name)
	defer file.Close()
	if err := checkUnchanged(fd, n); err != nil {
		return "", err
	}
	sum := sha256.New()
	if strings.HasSuffix(path, "/.git/index") && n.size <= maxListing {
		index := make([]byte, n.size)
		_, err = io.ReadFull(file, index)
		sum.Write(withoutFileStatus(index))
	} else {
		_, err = io.CopyN(sum, file, n.size)
	}
	if err != nil {
		return "", err
	}
	if !n.recent && !p.hidesWrites && len(f.sums) < maxEntries {
		f.sums[n.stamp] = digest.Sum(sum)
	}
	return digest.Sum(sum), nil
}
