package task

import (
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A draft is a folder that is not yet written, such as a task. With the one file "", it is that file.
type draft struct {
	name  string
	files map[string]string
}

// folderName turns an identifier from a data set into one harmless path part.
func folderName(id string) (string, error) {
	const maxName = 200
	name := strings.Trim(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '.' {
			return r
		}
		return '-'
	}, id), "-.")
	if name == "" || len(name) > maxName {
		return "", fmt.Errorf("cannot name a folder after %.60q; use 1 to %d letters and digits", id, maxName)
	}
	return name, nil
}

// writeDrafts puts the drafts in out, a new or empty folder. They are written
// aside and then moved, so that a failure leaves no part of a task set.
func writeDrafts(drafts []draft, out string) error {
	if out == "" {
		return errors.New("no folder to write the tasks to; name one with -o")
	}
	out = filepath.Clean(out)
	held, err := os.ReadDir(out)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return writeNew(drafts, out)
	case err != nil:
		return fmt.Errorf("%w; name a new or empty folder", err)
	case len(held) > 0:
		return fmt.Errorf("%s already holds files, such as %q; name a new or empty folder", out, held[0].Name())
	}
	return writeInto(drafts, out)
}

func writeNew(drafts []draft, out string) error {
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	return writeAside(drafts, filepath.Dir(out), func(aside string) error { return os.Rename(aside, out) })
}

// writeInto keeps the folder itself, which may be a mount point or a shell's own.
func writeInto(drafts []draft, out string) error {
	return writeAside(drafts, out, func(aside string) error {
		for i, d := range drafts {
			if err := os.Rename(filepath.Join(aside, d.name), filepath.Join(out, d.name)); err != nil {
				for _, moved := range drafts[:i] {
					_ = os.RemoveAll(filepath.Join(out, moved.name))
				}
				return err
			}
		}
		return nil
	})
}

func writeAside(drafts []draft, parent string, move func(aside string) error) error {
	private, err := os.MkdirTemp(parent, ".import-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(private) }()
	aside := filepath.Join(private, "tasks") // has the usual mode, unlike its parent
	for _, d := range drafts {
		if err := d.write(filepath.Join(aside, d.name)); err != nil {
			return err
		}
	}
	return move(aside)
}

func (d draft) write(dir string) error {
	for name, content := range d.files {
		file, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if strings.HasSuffix(name, ".sh") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), mode); err != nil {
			return err
		}
	}
	return nil
}

const maxImport = 256 << 20

// eachLine calls visit for every line of a JSON Lines file that is not blank,
// and reports all of its errors, each with its line.
func eachLine(file string, visit func(n int, line string) error) error {
	data, err := readMaybeGzip(file)
	if err != nil {
		return err
	}
	text := string(data)
	if err := checkText(file, text); err != nil {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return fmt.Errorf("%s:1: this is a JSON array; write one object on each line, as `jq -c '.[]'` does", file)
	}
	var problems []error
	n := 0
	for line := range strings.Lines(text) {
		n++
		// Files that were joined have a byte-order mark at each seam.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" {
			continue
		}
		if len(problems) == maxProblems {
			problems = append(problems, fmt.Errorf("%s: stopped at line %d, after too many errors", file, n))
			break
		}
		if err := visit(n, line); err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", file, n, err))
		}
	}
	return errors.Join(problems...)
}

// readMaybeGzip goes by content, since browsers unpack a download and keep its name.
func readMaybeGzip(file string) ([]byte, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return text.ReadFile(file, maxImport) // for its message
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	magic := make([]byte, 2)
	if _, err := f.ReadAt(magic, 0); err != nil || !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return text.ReadFile(file, maxImport)
	}
	data, err := gunzip(f)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot unpack it: %w; download it again", file, err)
	}
	if len(data) > maxImport {
		return nil, fmt.Errorf("%s unpacks to more than %d MiB; split it", file, maxImport>>20)
	}
	return text.Decode(data), nil
}

func gunzip(r io.Reader) ([]byte, error) {
	z, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(z, maxImport+1))
}

//go:embed templates/starter
var starter embed.FS

// New writes a small working task into dir, a new or empty folder.
func New(dir string) error {
	if strings.TrimSpace(dir) == "" {
		return errors.New("the task's name is empty; name a new folder")
	}
	var drafts []draft
	err := fs.WalkDir(starter, "templates/starter", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		content, err := starter.ReadFile(name)
		part, file, _ := strings.Cut(strings.TrimPrefix(name, "templates/starter/"), "/")
		if len(drafts) == 0 || drafts[len(drafts)-1].name != part {
			drafts = append(drafts, draft{part, map[string]string{}})
		}
		drafts[len(drafts)-1].files[filepath.FromSlash(file)] = string(content)
		return err
	})
	if err != nil {
		return err
	}
	return writeDrafts(drafts, dir)
}
