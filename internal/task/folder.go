package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const maxText = 1 << 20

// A folder is a task's folder, spelled as the user gave it for the sake of messages.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// part looks at one of the task's own files or folders. It refuses a link, by
// which a downloaded task could show the model any file of the host.
func (f folder) part(name string) (fs.FileInfo, error) {
	info, err := os.Lstat(f.path(name))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link; put a copy in its place", f.path(name))
	}
	return info, err
}

func (f folder) text(name, ifMissing string) (string, error) {
	if _, err := f.part(name); errors.Is(err, fs.ErrNotExist) {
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
	text, err := f.text(name, remedy)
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
	info, err := f.part(name)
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
