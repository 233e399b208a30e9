package task

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A tree is a subfolder of a task, as it was when the task was loaded.
type tree struct {
	name     string
	manifest workspace.Manifest
}

// dir is "" for a tree that holds nothing.
func (t tree) dir(taskDir string) string {
	if len(t.manifest) == 0 {
		return ""
	}
	return filepath.Join(taskDir, t.name)
}

func (t tree) hasFile(name string) bool {
	return slices.ContainsFunc(t.manifest, func(e workspace.Entry) bool { return string(e.Path) == name && e.Kind != workspace.Dir })
}

// tree scans a subfolder, which may be missing.
func (f folder) tree(name string, scan func(string) (workspace.Manifest, error)) (tree, error) {
	if there, err := f.hasFolder(name); !there {
		return tree{name: name}, err
	}
	m, err := scan(f.path(name))
	if err != nil {
		return tree{}, err
	}
	var problems []error
	for _, e := range leavingLinks(m) {
		problems = append(problems, fmt.Errorf("%s: the link %q leads out of this folder, to %q; put a copy in its place", f.path(name), e.Path, e.Target))
	}
	return tree{name, m}, JoinCapped(problems, "such links")
}
