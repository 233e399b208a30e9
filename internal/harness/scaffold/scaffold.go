// Package scaffold writes the files that a user starts from: a new harness, or the examples.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// Write makes a harness in the named language in dir, a new or empty folder, and returns the path of its main file.
func Write(dir, languageName string) (main string, err error) {
	lang, err := language.Named(languageName)
	if err != nil {
		return "", err
	}
	if err := checkNewOrEmpty(dir); err != nil {
		return "", err
	}
	tree, err := lang.Scaffold()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, filepath.FromSlash(lang.Facts().MainFile)), tree.Write(dir)
}

// WriteExamples puts the example harnesses, tasks and scripted models into dir, a new or empty folder.
func WriteExamples(dir string) error {
	if err := checkNewOrEmpty(dir); err != nil {
		return err
	}
	examples, err := fs.Sub(sdk.Source, "examples")
	if err != nil {
		return err
	}
	tree, err := files.ReadTree(examples, ".")
	if err != nil {
		return err
	}
	if err := tree.Write(dir); err != nil {
		return err
	}
	// Embedding loses a file's mode, so the tasks' scripts are made executable again.
	for name := range tree {
		if isScript, _ := path.Match("tasks/*/*/*.sh", name); isScript {
			if err := os.Chmod(filepath.Join(dir, name), 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkNewOrEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if dir == "" || len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%q is not a new or empty folder; choose another name", dir)
	}
	return nil
}
