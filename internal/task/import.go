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

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A draft is a set of files that an importer has prepared, and not yet written.
type draft struct {
	dir   string            // a task's folder, relative to the output folder, or "." for the output folder itself
	files map[string]string // each file's content, by its path in dir
}

// folderName turns an identifier from a data set into a safe name for one folder.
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

// writeDrafts writes the drafts into out, a new or empty folder. They are written to a temporary folder and then moved, so
// that a failure leaves no partial set of tasks.
func writeDrafts(drafts []draft, out string) error {
	if out == "" {
		return errors.New("no folder to write the tasks to; name one with -o")
	}
	out = filepath.Clean(out)
	parent, move := out, moveEntries // an existing folder is kept, since it may be a mount point or a shell's current folder
	existing, err := os.ReadDir(out)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		parent, move = filepath.Dir(out), os.Rename
	case err != nil:
		return fmt.Errorf("%w; name a new or empty folder", err)
	case len(existing) > 0:
		return fmt.Errorf("%s already holds files, such as %q; name a new or empty folder", out, existing[0].Name())
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(parent, ".import-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	staged := filepath.Join(temp, "tasks") // a subfolder gets the usual mode, whereas temp is private
	for _, d := range drafts {
		if err := d.write(filepath.Join(staged, d.dir)); err != nil {
			return err
		}
	}
	return move(staged, out)
}

// moveEntries moves everything in the folder from into the folder to. After a failure it removes what it had moved.
func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if err := os.Rename(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())); err != nil {
			for _, moved := range entries[:i] {
				_ = os.RemoveAll(filepath.Join(to, moved.Name()))
			}
			return err
		}
	}
	return nil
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

// eachLine calls visit with the number and text of each non-blank line of a JSON Lines file. It returns visit's errors, each
// prefixed with its line, and stops after ten of them.
func eachLine(file string, visit func(n int, line string) error) error {
	data, err := readMaybeGzip(file)
	if err != nil {
		return err
	}
	content := string(text.Decode(data))
	if err := checkText(file, content); err != nil {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(content), "[") {
		return fmt.Errorf("%s:1: this is a JSON array; write one object on each line, as `jq -c '.[]'` does", file)
	}
	var problems []error
	n := 0
	for line := range strings.Lines(content) {
		n++
		// Concatenating files that were saved on Windows leaves a byte-order mark at the start of each part.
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

// readMaybeGzip reads a file, and unpacks it if its content is gzipped. It ignores the name: browsers may unpack a file and keep .gz.
func readMaybeGzip(file string) ([]byte, error) {
	const gzipMagic = "\x1f\x8b"
	data, err := files.Read(file, maxImport)
	if err != nil || !bytes.HasPrefix(data, []byte(gzipMagic)) {
		return data, err
	}
	z, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(z, maxImport+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: cannot unpack it: %w; download it again", file, err)
	}
	if len(data) > maxImport {
		return nil, fmt.Errorf("%s unpacks to more than %d MiB; split it", file, maxImport>>20)
	}
	return data, nil
}

//go:embed templates/starter
var starter embed.FS

// New writes a small working task into dir, a new or empty folder.
func New(dir string) error {
	if strings.TrimSpace(dir) == "" {
		return errors.New("the task's name is empty; name a new folder")
	}
	template, err := files.ReadTree(starter, "templates/starter")
	if err != nil {
		return err
	}
	d := draft{".", map[string]string{}}
	for name, content := range template {
		d.files[strings.TrimPrefix(name, "templates/starter/")] = string(content)
	}
	return writeDrafts([]draft{d}, dir)
}
