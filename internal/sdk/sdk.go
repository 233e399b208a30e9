// Package sdk holds the source of the guest SDK, which the binary carries so that a build needs no network.
package sdk

import (
	"io/fs"
	"strings"
)

// Module is the Go module that the source belongs to.
const Module = "github.com/cavesson-dev/cavesson"

// Source is set by the module's root package, which users of this one import.
var Source fs.FS

// Files returns the source under these folders by path, without tests.
func Files(dirs ...string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, dir := range dirs {
		err := fs.WalkDir(Source, dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && !strings.HasSuffix(path, "_test.go") {
				files[path], err = fs.ReadFile(Source, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
