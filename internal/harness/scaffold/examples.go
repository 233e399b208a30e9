package scaffold

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// WriteExamples puts the example harnesses, tasks and scripted models into dir, a new or empty folder.
func WriteExamples(dir string) error {
	examples, err := fs.Sub(sdk.Source, "examples")
	if err = cmp.Or(err, checkNew(dir)); err != nil {
		return err
	}
	files, err := files.ReadTree(examples, ".")
	if err == nil {
		err = files.Write(dir)
	}
	for name := range files {
		if script, _ := path.Match("tasks/*/*/*.sh", name); script && err == nil { // an embedded file has no mode
			err = os.Chmod(filepath.Join(dir, name), 0o755)
		}
	}
	return err
}
