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
	abs, _ := filepath.Abs(dir) // if this fails, Load fails too and reports why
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

// subfolders returns the folders in dir, including links to folders and dangling links.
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

// looksLikeTask reports whether f is meant to be a task. It is true when in doubt, as for an unreadable folder, so that Load says why.
func (f folder) looksLikeTask() bool {
	if _, err := os.Stat(string(f)); err != nil {
		return true
	}
	if _, err := os.Lstat(f.path("task.toml")); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if f.has("environment") && !f.has("environment/task.toml") { // environment/ with a task.toml is itself a task
		return true
	}
	return slices.ContainsFunc([]string{"instruction.md", "tests/test.sh", "solution/solve.sh", "task.yaml"}, f.has)
}

// Select returns the folders of the named tasks, once each and in the order of dirs. With no names it returns every folder.
// A name that matches no task is an error, even if it is empty.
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
			problems = append(problems, nil) // JoinCapped will count but not print this, so skip the search for a similar name
		} else if wanted[name] {
			problems = append(problems, errUnknown(name, known))
		}
	}
	if len(problems) > 0 {
		return nil, JoinCapped(problems, "unknown names")
	}
	return chosen, nil
}

// errUnknown is the error for a name that matches no task. It suggests a similar name from known.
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
