package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Name returns the name of the task in dir.
func Name(dir string) string {
	abs, _ := filepath.Abs(dir) // which fails only where Load does
	return filepath.Base(abs)
}

// Find returns dir if it is a task, or else the tasks directly under it.
func Find(dir string) ([]string, error) {
	if err := checkFolder(dir); err != nil {
		return nil, err
	}
	if folder(dir).looksLikeTask() {
		return []string{dir}, nil
	}
	subs, err := subfolders(dir)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Clone(subs), func(sub string) bool { return !folder(sub).looksLikeTask() })
	if len(found) > 0 {
		return found, nil
	}
	for _, sub := range subs {
		deeper, _ := subfolders(sub)
		if slices.ContainsFunc(deeper, func(d string) bool { return folder(d).has("task.toml") }) {
			return nil, fmt.Errorf("no tasks directly in %s; name the folder that holds them, such as %s", dir, sub)
		}
	}
	return nil, fmt.Errorf("no tasks in %s; a task is a folder with task.toml, instruction.md and tests/test.sh, as in examples/tasks", dir)
}

// subfolders includes links to folders, and links that lead nowhere.
func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var subs []string
	for _, e := range entries {
		sub := filepath.Join(dir, e.Name())
		if info, err := os.Stat(sub); err != nil || info.IsDir() {
			subs = append(subs, sub)
		}
	}
	return subs, err
}

// looksLikeTask errs towards yes, as for a folder that cannot be read: Load says what is wrong.
func (f folder) looksLikeTask() bool {
	if _, err := os.Stat(string(f)); err != nil {
		return true
	}
	if _, err := os.Lstat(f.path("task.toml")); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if f.has("environment") && !f.has("environment/task.toml") { // or else it is a task of that name
		return true
	}
	return slices.ContainsFunc([]string{"instruction.md", "tests/test.sh", "solution/solve.sh", "task.yaml"}, f.has)
}

// Select keeps the folders of the tasks with the given names, once each and in the order of dirs. No names at all means
// every task; an empty name is an error.
func Select(dirs, names []string) (chosen []string, err error) {
	if len(names) == 0 {
		return dirs, nil
	}
	var known []string
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	for _, dir := range dirs {
		known = append(known, Name(dir))
		if wanted[Name(dir)] {
			chosen = append(chosen, dir)
			delete(wanted, Name(dir))
		}
	}
	var problems []error
	for _, name := range names {
		if wanted[name] && len(problems) > maxProblems {
			problems = append(problems, nil) // only counted, so spared the search
		} else if wanted[name] {
			problems = append(problems, errUnknown(name, known))
		}
	}
	if len(problems) > 0 {
		return nil, JoinCapped(problems, "unknown names")
	}
	return chosen, nil
}

func errUnknown(name string, known []string) error {
	for _, guess := range []string{name, filepath.Base(name)} {
		if near := text.Nearest(guess, known); near != "" {
			return fmt.Errorf("no task is named %q; did you mean %q?", name, near)
		}
	}
	if i := slices.IndexFunc(known, func(k string) bool { return strings.Contains(k, name) }); i >= 0 && name != "" {
		return fmt.Errorf("no task is named %q, and names must match exactly; did you mean %q?", name, known[i])
	}
	return fmt.Errorf("no task is named %q; `cavesson tasks list DIR` shows the names", name)
}
