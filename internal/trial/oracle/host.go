package oracle

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var programDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// hostPatterns match the host's programs, and the folders that change when a library is installed or removed.
var hostPatterns = []string{
	"/usr/bin/*", "/usr/sbin/*", "/usr/local/bin/*", "/usr/local/sbin/*", "/usr/lib/*", "/usr/local/lib/*",
	"/usr/lib/python*/*-packages", "/usr/local/lib/python*/*-packages", "/etc/ld.so.cache", "/bin/", "/lib/",
}

// hostTools are the usual programs and modules that tests use. No agent can install one in the host's system folders.
var hostTools = strings.Fields(`awk bash cargo cc clang cmake curl g++ gcc git go java javac jq make node npm npx numpy pandas perl php
	pip pip3 pytest python python3 ruby rustc scipy sqlite3 uv uvx wget`)

// absentTools checks what the tests report missing against the host's folders.
func absentTools(signs []Sign) (absent []string) {
	for _, sign := range signs {
		found := func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, sign.Name))
			return err == nil
		}
		if sign.Kind == missingProgram && slices.Contains(hostTools, sign.Name) && !slices.ContainsFunc(programDirs, found) {
			absent = append(absent, sign.Name)
		}
	}
	return absent
}

// hostState returns a digest that changes when a file that matches does. Machines made from one image give the same.
func hostState(patterns []string) string {
	sum := sha256.New()
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern) // the pattern is valid
		for _, name := range names {
			if info, err := os.Stat(name); err == nil {
				fmt.Fprintln(sum, name, info.Size(), uint32(info.Mode()), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
