//go:build !unix

package cache

import (
	"io/fs"
	"time"
)

func lastRead(string) time.Time { return time.Time{} }

func sizePerLink(info fs.FileInfo) int64 { return info.Size() }
