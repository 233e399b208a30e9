package build

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// settleTime is how old a file must be before its timestamps are trusted to reveal a change. It exceeds any file system's clock
// tick, within which a second write would leave the timestamps unchanged.
const settleTime = 4 * time.Second

// programDigest returns a file's digest, and caches it on disk for as long as the file's metadata (see [fingerprint]) is unchanged.
func (b *Builder) programDigest(path string, now time.Time) (string, error) {
	before := fingerprint(path, now)
	if before == "" {
		return digest.File(path)
	}
	entry := filepath.Join(b.CacheDir, "built", "program-"+strings.TrimPrefix(digest.Of(before), "sha256:"))
	if known := readEntry(entry); known != nil {
		return string(known), nil
	}
	sum, err := digest.File(path)
	if err == nil && fingerprint(path, now) == before {
		writeEntry(entry, []byte(sum))
	}
	return sum, err
}

// fingerprint returns a summary of a file's metadata that differs after any write, since no program can set a file's
// change time. It is empty if the metadata cannot guarantee that.
func fingerprint(path string, now time.Time) string {
	const needed = unix.STATX_INO | unix.STATX_SIZE | unix.STATX_MTIME | unix.STATX_CTIME
	var s unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, needed|unix.STATX_MNT_ID_UNIQUE, &s)
	if err != nil || s.Mask&needed != needed || now.Sub(time.Unix(s.Ctime.Sec, 0)) < settleTime {
		return ""
	}
	file := fmt.Sprintln(path, s.Dev_major, s.Dev_minor, s.Ino, s.Size, s.Mtime, s.Ctime)
	if s.Ctime != s.Mtime {
		return file
	}
	// Equal change and modification times suggest a disk image built with fixed timestamps, where a different file in another image
	// could have the same metadata. So add the ids of this boot and this mount.
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil || s.Mask&unix.STATX_MNT_ID_UNIQUE == 0 {
		return ""
	}
	return fmt.Sprintln(file, string(boot), s.Mnt_id)
}
