package task

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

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
