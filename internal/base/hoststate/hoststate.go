// Package hoststate identifies what a fence shows of its host, so that two machines, or one before and after an upgrade, can be told apart.
package hoststate

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// programPatterns match the host's programs, and the folders that change when a library is installed or removed.
var programPatterns = []string{
	"/usr/bin/*", "/usr/sbin/*", "/usr/local/bin/*", "/usr/local/sbin/*", "/usr/lib/*", "/usr/local/lib/*",
	"/usr/lib/python*/*-packages", "/usr/local/lib/python*/*-packages", "/etc/ld.so.cache", "/bin/", "/lib/",
}

// Programs returns a digest that changes when a program or a library is installed or removed. Machines made from the same image give
// the same digest. It takes some tens of milliseconds.
func Programs() string { return ofFiles(programPatterns) }

// ofFiles returns a digest that changes when any matching file does.
func ofFiles(patterns []string) string {
	sum := sha256.New()
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern) // the only error is for an invalid pattern
		for _, name := range names {
			if info, err := os.Stat(name); err == nil {
				fmt.Fprintln(sum, name, info.Size(), uint32(info.Mode()), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Platform returns a digest of the kernel's release, and of the processors' kind, number and features. An image hides none of these.
var Platform = sync.OnceValue(func() string {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only Linux has these files, and only Linux has fences
	processors, _ := os.ReadFile("/proc/cpuinfo")
	var features string
	for line := range strings.Lines(string(processors)) {
		if strings.HasPrefix(line, "flags") || strings.HasPrefix(line, "Features") {
			features = line
			break
		}
	}
	return digest.Of(runtime.GOARCH, fmt.Sprint(runtime.NumCPU()), string(release), features)
})
