package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const maxText = 1 << 20

// A folder is the path of a task's folder. It is kept as the user wrote it, so that messages show the same spelling.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// lstatNoLink describes a file or folder of the task. It refuses a symbolic link, because a downloaded task could use one
// to show the model any file on the host.
func (f folder) lstatNoLink(name string) (fs.FileInfo, error) {
	info, err := os.Lstat(f.path(name))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link; put a copy in its place", f.path(name))
	}
	return info, err
}

// readText reads a required text file of the task. ifMissing is the advice that the error gives if there is no such file.
func (f folder) readText(name, ifMissing string) (string, error) {
	if _, err := f.lstatNoLink(name); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is missing; %s", f.path(name), ifMissing)
	} else if err != nil {
		return "", err
	}
	data, err := text.ReadFile(f.path(name), maxText)
	if err != nil {
		return "", err
	}
	return string(data), checkText(f.path(name), string(data))
}

// checkText refuses content that is not UTF-8. Guessing another encoding could silently change the task.
func checkText(file, content string) error {
	n := 0
	for line := range strings.Lines(content) {
		n++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", file, n)
		}
	}
	return nil
}

// canary matches the comments with which benchmarks mark their files as not for training. Harbor hides them from the
// agent, and so must we if scores are to be comparable.
var canary = text.LazyRegexp(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\z))*(?:[ \t]*\n)*`)

func (f folder) instruction(name string) (string, error) {
	const remedy = "write there what the agent should do"
	content, err := f.readText(name, remedy)
	if err != nil {
		return "", err
	}
	content = strings.TrimPrefix(content, canary().FindString(content))
	if strings.TrimSpace(content) == "" {
		return "", fmt.Errorf("%s is empty; %s", f.path(name), remedy)
	}
	return content, nil
}

// hasFolder reports whether the task has the named subfolder. A file or a link of that name is an error.
func (f folder) hasFolder(name string) (bool, error) {
	info, err := f.lstatNoLink(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.IsDir():
		return false, fmt.Errorf("%s must be a folder", f.path(name))
	}
	return true, nil
}

// A tree is a subfolder of a task, as it was when the task was loaded.
type tree struct {
	name     string
	manifest workspace.Manifest
}

// dir returns the tree's path on the host, or "" if the tree is empty.
func (t tree) dir(taskDir string) string {
	if len(t.manifest) == 0 {
		return ""
	}
	return filepath.Join(taskDir, t.name)
}

func (t tree) hasFile(name string) bool {
	return slices.ContainsFunc(t.manifest, func(e workspace.Entry) bool { return string(e.Path) == name && e.Kind != workspace.Dir })
}

// scanTree lists a subfolder of the task. A missing subfolder gives an empty tree, and a link that leads out of it is an error.
func (f folder) scanTree(name string, scan func(string) (workspace.Manifest, error)) (tree, error) {
	if there, err := f.hasFolder(name); !there {
		return tree{name: name}, err
	}
	m, err := scan(f.path(name))
	if err != nil {
		return tree{}, err
	}
	var problems []error
	for _, e := range m.EscapingLinks() {
		problems = append(problems, fmt.Errorf("%s: the link %q leads out of this folder, to %q; put a copy in its place", f.path(name), e.Path, e.Target))
	}
	return tree{name, m}, JoinCapped(problems, "such links")
}
