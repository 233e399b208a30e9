package image

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// stage makes a checked copy of a task's files, which are the only ones that a layer may take.
func stage(want *task.Image, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || len(want.Manifest) == 0 {
		return err
	}
	return workspace.Copy(want.Files, dir, want.Manifest)
}

// stageContext is stage without what the context's ignore file excludes.
func stageContext(want *task.Image, dir string) error {
	if err := stage(want, dir); err != nil {
		return err
	}
	ignore, err := readIgnore(dir)
	if err != nil {
		return fmt.Errorf("its .dockerignore: %w", err)
	}
	for _, e := range slices.Backward(want.Manifest) {
		if excluded, err := ignore.MatchesOrParentMatches(string(e.Path)); err != nil {
			return fmt.Errorf("its .dockerignore: %w", err)
		} else if excluded {
			// A folder stays if an exception kept something in it.
			if err := os.Remove(filepath.Join(dir, string(e.Path))); err != nil && e.Kind != workspace.Dir {
				return err
			}
		}
	}
	return nil
}

func readIgnore(dir string) (*patternmatcher.PatternMatcher, error) {
	for _, name := range []string{"Dockerfile.dockerignore", ".dockerignore"} {
		found, err := existing([]string{dir}, name)
		if err != nil {
			continue
		}
		text, err := text.ReadFile(found.host(), 1<<20)
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		return patternmatcher.New(patterns)
	}
	return patternmatcher.New(nil)
}
