package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const maxText = 1 << 20

// A folder is a task's folder, spelled as the user gave it for the sake of messages.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// lstatNoLink looks at one of the task's own files or folders. It refuses a link, by
// which a downloaded task could show the model any file of the host.
func (f folder) lstatNoLink(name string) (fs.FileInfo, error) {
	info, err := os.Lstat(f.path(name))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link; put a copy in its place", f.path(name))
	}
	return info, err
}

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

// checkText refuses other encodings: to guess one would change the task silently.
func checkText(file, text string) error {
	n := 0
	for line := range strings.Lines(text) {
		if n++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", file, n)
		}
	}
	return nil
}

// Benchmarks open their files with comments that mark them as not for
// training. Harbor hides those from the agent, so scores compare only if we do.
var canary = text.LazyRegexp(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\z))*(?:[ \t]*\n)*`)

func (f folder) instruction(name string) (string, error) {
	const remedy = "write there what the agent should do"
	text, err := f.readText(name, remedy)
	if err != nil {
		return "", err
	}
	if text = text[len(canary().FindString(text)):]; strings.TrimSpace(text) == "" {
		return "", fmt.Errorf("%s is empty; %s", f.path(name), remedy)
	}
	return text, nil
}

// hasFolder refuses anything else of that name.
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

// scanTree scans a subfolder, which may be missing.
func (f folder) scanTree(name string, scan func(string) (workspace.Manifest, error)) (tree, error) {
	if there, err := f.hasFolder(name); !there {
		return tree{name: name}, err
	}
	m, err := scan(f.path(name))
	if err != nil {
		return tree{}, err
	}
	var problems []error
	for _, e := range escapingLinks(m) {
		problems = append(problems, fmt.Errorf("%s: the link %q leads out of this folder, to %q; put a copy in its place", f.path(name), e.Path, e.Target))
	}
	return tree{name, m}, JoinCapped(problems, "such links")
}

// escapingLinks finds the links that lead out of the tree m, by themselves or through others.
func escapingLinks(m workspace.Manifest) (found []workspace.Entry) {
	targets := map[string]string{}
	for _, e := range m {
		if e.Kind == workspace.Link {
			targets[string(e.Path)] = string(e.Target)
		}
	}
	for _, e := range m {
		if e.Kind == workspace.Link && escapes(string(e.Path), targets) {
			found = append(found, e)
		}
	}
	return found
}

// escapes resolves name as the kernel would. Cleaning the text is not enough:
// "here/.." is outside if "here" links to ".".
func escapes(name string, targets map[string]string) bool {
	const maxHops = 40 // Linux gives up here, so a longer chain leads nowhere
	at, hops := ".", 0
	for name != "" && hops <= maxHops {
		var part string
		part, name, _ = strings.Cut(name, "/")
		next := path.Join(at, part)
		target, isLink := targets[next]
		switch {
		case next == ".." || path.IsAbs(target):
			return true
		case isLink:
			name, hops = target+"/"+name, hops+1
		default:
			at = next
		}
	}
	return false
}
