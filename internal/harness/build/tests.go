package build

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
)

// Tests returns the tests of the harness at dir, with their data and settings, all of which [Source] leaves out. A harness that is one
// file has none.
func Tests(dir string) (files.Tree, error) {
	r := sourceReader{Source: language.Source{Name: Name(dir), Files: files.Tree{}}, bytesLeft: maxSourceBytes}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return r.Files, err
	}
	root, err := openSource(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	err = fs.WalkDir(regularFS{root}, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isData := slices.Contains(strings.Split(name, "/"), "testdata")
		isLeftOut := ignored(root, name, d)
		isTest := isLeftOut && d.Name()[0] != '.' && path.Ext(name) != ".wasm"
		switch {
		case d.IsDir() && isLeftOut && !isData:
			return fs.SkipDir
		case d.Type().IsRegular() && (isData || isTest):
			return r.readFile(regularFS{root}, name)
		}
		return nil
	})
	return r.Files, err
}
