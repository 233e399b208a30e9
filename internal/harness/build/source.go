package build

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	maxSourceBytes = 16 << 20
	maxSourceFiles = 2000
)

// ErrMissing means that a path names nothing.
var ErrMissing = errors.New("there is no harness")

// A source is a harness as its author handed it over.
type source struct {
	name   string
	module []byte // if it is built already
	files  files.Tree
	single string // the file's name, if it is not a folder
	crate  bool   // it is a folder of Rust
}

// Name returns what the harness at path is called: its folder's name, or its file's without the extension.
func Name(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	name := filepath.Base(path)
	if info, err := os.Stat(path); (err != nil || !info.IsDir()) && name != filepath.Ext(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}

// Source returns the files of the harness at path as a folder holds them, or nil if it is a module. Its error is like
// [Builder.Build]'s. The folder may be changing.
func Source(path string) (files.Tree, error) {
	src, err := readSource(path)
	switch code, single := src.files[src.single]; {
	case !single:
		return src.files, err
	case filepath.Ext(path) == ".rs":
		return files.Tree{rustRoot: code}, err
	default:
		return files.Tree{"main.go": code}, err
	}
}

// plainFS opens only files and folders, since a pipe would block whoever reads it.
type plainFS struct{ *os.Root }

func (p plainFS) Open(name string) (fs.File, error) {
	f, err := p.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%q is a special file", name), f.Close())
	}
	return f, nil
}

func readSource(path string) (src source, err error) {
	src.name = Name(path)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return src, fmt.Errorf("%w at %q; name a source folder, a source file or a .wasm file", ErrMissing, path)
	case err != nil:
		return src, err
	case info.IsDir():
		return src, src.readFolder(path)
	case !info.Mode().IsRegular():
		return src, fmt.Errorf("%s is neither a file nor a folder", path)
	case isCode(path):
		src.single, src.files = filepath.Base(path), files.Tree{}
		_, err := src.read(os.DirFS(filepath.Dir(path)), src.single, maxSourceBytes)
		return src, err
	}
	// The host says what is wrong with a file that is no module, or too large a one.
	src.module, err = readAtMost(os.DirFS(filepath.Dir(path)), filepath.Base(path), host.MaxModuleBytes+1)
	return src, err
}

func isCode(name string) bool { return path.Ext(name) == ".go" || path.Ext(name) == ".rs" }

// holds reports whether any file matches any of the patterns.
func (s *source) holds(patterns ...string) bool {
	for name := range s.files {
		for _, pattern := range patterns {
			if matched, _ := path.Match(pattern, name); matched {
				return true
			}
		}
	}
	return false
}

// skipped reports whether a file or folder is no part of a build: hidden files, tests, and the outcome of other builds.
func (s *source) skipped(name string, d fs.DirEntry) bool {
	if s.crate && name == "target" {
		return true
	}
	if d.IsDir() {
		return name != "." && (d.Name()[0] == '.' || name == "vendor" || d.Name() == "testdata")
	}
	return d.Name()[0] == '.' || strings.HasSuffix(name, "_test.go") || path.Ext(name) == ".wasm"
}

func (s *source) readFolder(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	_, err = root.Lstat(rustRoot)
	s.files, s.crate = files.Tree{}, err == nil
	room, entries := maxSourceBytes, 0
	return fs.WalkDir(plainFS{root}, ".", func(name string, d fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			return fmt.Errorf("reading %s: %w", dir, err)
		case entries > maxSourceFiles:
			return refuse(s.name, "its folder holds more than %d files; give the harness a folder of its own", maxSourceFiles)
		case s.skipped(name, d) && d.IsDir():
			return fs.SkipDir
		case s.skipped(name, d) || d.IsDir():
			return nil
		case !d.Type().IsRegular():
			// A link could have the compiler embed, or quote in an error, any file that we can read.
			return refuse(s.name, "%q is a link or a special file; put a copy in its place", name)
		}
		room, err = s.read(plainFS{root}, name, room)
		return err
	})
}

func (s *source) read(from fs.FS, name string, room int) (left int, err error) {
	data, err := readAtMost(from, name, room+1)
	if len(data) > room {
		return 0, refuse(s.name, "its source is larger than the limit of %d MiB; give the harness a folder of its own", maxSourceBytes>>20)
	}
	s.files[name] = data
	if isCode(name) {
		s.files[name] = text.Decode(data)
	}
	return room - len(data), err
}

func readAtMost(from fs.FS, name string, n int) ([]byte, error) {
	f, err := from.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, int64(n)))
}
