//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

func private(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Geteuid() {
		return false
	}
	// Allow write access for the user's own group: many systems give each user one, with a umask that lets the group write.
	ownGroup := int(stat.Gid) == os.Getegid() && stat.Gid == stat.Uid
	return info.Mode()&0o002 == 0 && (info.Mode()&0o020 == 0 || ownGroup)
}
