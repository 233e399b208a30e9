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

// settleTime is how old a file must be before its times are trusted. It is longer than any file system's clock tick,
// within which a second write would leave those times as they are.
const settleTime = 4 * time.Second

// programDigest is [digest.File], but caches its answer for as long as the file keeps its fingerprint.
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
	// A disk image may be made with fixed times, so a file in another image could have the same metadata. Equal times
	// suggest such an image, and then the fingerprint holds only for this mount.
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil || s.Mask&unix.STATX_MNT_ID_UNIQUE == 0 {
		return ""
	}
	return fmt.Sprintln(file, string(boot), s.Mnt_id)
}
