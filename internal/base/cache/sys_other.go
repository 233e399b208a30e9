//go:build !unix

package cache

import (
	"io/fs"
	"os"
	"time"
)

// Nothing runs here, so nothing is in use.
func lock(*os.File, bool) error { return nil }

func lastRead(string) time.Time { return time.Time{} }

func share(info fs.FileInfo) int64 { return info.Size() }
