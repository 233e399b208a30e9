// Package scaffold writes a new harness, with a copy of the SDK beside it so that editors and tests find it.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Languages are those that Write knows.
var Languages = slices.Sorted(maps.Keys(languages))

var languages = map[string]struct {
	main   string
	addSDK func(files.Tree) error
}{
	"go":   {"main.go", addGoModule},
	"rust": {"src/lib.rs", addRustCrate},
}

// sdkDir is hidden, so a build leaves it out and uses the SDK of the cavesson that builds.
const sdkDir = ".cavesson/sdk"

//go:embed go all:rust
var templates embed.FS

// Write makes a harness in dir, a new or empty folder, and returns the path of its main file.
func Write(dir, language string) (main string, err error) {
	lang, ok := languages[language]
	if !ok {
		return "", fmt.Errorf("unknown language %q; use %s", language, strings.Join(Languages, " or "))
	}
	if err := checkNew(dir); err != nil {
		return "", err
	}
	found, err := files.ReadTree(templates, language)
	if err != nil {
		return "", err
	}
	files := files.Tree{}
	for name, data := range found {
		files[strings.TrimSuffix(strings.TrimPrefix(name, language+"/"), ".txt")] = data
	}
	if err := lang.addSDK(files); err != nil {
		return "", err
	}
	return filepath.Join(dir, filepath.FromSlash(lang.main)), files.Write(dir)
}

func checkNew(dir string) error {
	entries, err := os.ReadDir(dir)
	if dir == "" || len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%q is not a new or empty folder; choose another name", dir)
	}
	return nil
}
