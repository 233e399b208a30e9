package build

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
)

const (
	maxSourceBytes = 16 << 20
	maxSourceFiles = 2000
)

// ErrMissing is wrapped by the error that is returned when a harness's path does not exist.
var ErrMissing = errors.New("there is no harness")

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

// Source returns the files of the harness at path, or nil if it is a built module. A single source file is returned as the main file of
// a folder. It is safe to call while untrusted code changes the folder. If the harness is to blame, the error is a [*host.Fault].
func Source(path string) (files.Tree, error) {
	src, _, err := readHarness(path)
	if err != nil {
		return nil, err
	}
	if src.SingleFile != "" {
		return files.Tree{language.OfFile(src.SingleFile).Facts().MainFile: src.Files[src.SingleFile]}, nil
	}
	return src.Files, nil
}

// IsCompiled reports whether the harness at path is source for a compiler, which runs in a fence.
func IsCompiled(path string) bool {
	source, err := Source(path)
	if err != nil || source == nil {
		return false
	}
	_, compiled := language.OfFolder(source).(language.Compiled)
	return compiled
}

// Digest returns the digest that the built module at path has when it is loaded, or "" if that cannot be told without loading it.
func Digest(path string) string {
	module, err := files.Read(path, host.MaxModuleBytes)
	if s, isScript := script.Parse(module); err != nil || isScript && s.Interpreter == nil {
		return ""
	}
	return digest.Bytes(module)
}

// readHarness reads a folder or a source file into src. Any other file is taken for a built module.
func readHarness(path string) (src language.Source, module []byte, err error) {
	src.Name = Name(path)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return src, nil, fmt.Errorf("%w at %q; name a source folder, a source file or a .wasm file", ErrMissing, path)
	case err != nil:
		return src, nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return src, nil, fmt.Errorf("%s is neither a file nor a folder", path)
	}
	parent, name := os.DirFS(filepath.Dir(path)), filepath.Base(path)
	if !info.IsDir() && language.OfFile(name) == nil {
		// Read the file as a built module, unchecked: host.Load reports a file that is no module or is too large.
		module, err = readAtMost(parent, name, host.MaxModuleBytes+1)
		return src, module, err
	}
	src.Files = files.Tree{}
	r := sourceReader{Source: src, bytesLeft: maxSourceBytes}
	if info.IsDir() {
		err = r.readFolder(path)
	} else {
		r.SingleFile = name
		err = r.readFile(parent, name)
	}
	return r.Source, nil, err
}

// A sourceReader fills a source's Files, within the limits on their size and number.
type sourceReader struct {
	language.Source
	bytesLeft int
}

func (r *sourceReader) readFolder(dir string) error {
	root, err := openSource(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	entries := 0
	return fs.WalkDir(regularFS{root}, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("reading %s: %w", dir, err)
		}
		entries++
		skip := ignored(root, name, d)
		switch {
		case entries > maxSourceFiles:
			return r.Refuse("its folder holds more than %d files; give the harness a folder of its own", maxSourceFiles)
		case skip && d.IsDir():
			return fs.SkipDir
		case skip || d.IsDir():
			return nil
		case !d.Type().IsRegular():
			// Refuse links, which could make the compiler embed, or quote in an error, any file that we can read.
			return r.Refuse("%q is a link or a special file; put a copy in its place", name)
		}
		return r.readFile(regularFS{root}, name)
	})
}

// ignored reports whether a file or folder is no part of a build, because it is hidden, a test or another build's output.
func ignored(root *os.Root, name string, d fs.DirEntry) bool {
	switch {
	case name == ".":
		return false
	case d.Name()[0] == '.', d.IsDir() && d.Name() == "testdata", !d.IsDir() && path.Ext(name) == ".wasm":
		return true
	}
	return slices.ContainsFunc(language.All, func(l language.Language) bool { return l.Ignores(root, name, d.IsDir()) })
}

// readFile adds one file to r.Files. It converts source code to UTF-8 with LF line ends, so that encoding does not change the module.
func (r *sourceReader) readFile(from fs.FS, name string) error {
	data, err := readAtMost(from, name, r.bytesLeft+1)
	if len(data) > r.bytesLeft {
		return r.Refuse("its source is larger than the limit of %d MiB; give the harness a folder of its own", maxSourceBytes>>20)
	}
	r.bytesLeft -= len(data)
	if language.OfFile(name) != nil {
		data = language.Decode(name, data)
	}
	r.Files[name] = data
	return err
}

func readAtMost(from fs.FS, name string, n int) ([]byte, error) {
	f, err := from.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, int64(n)))
}

// regularFS opens only regular files and folders, since a pipe would block whoever reads it.
type regularFS struct{ *os.Root }

func (r regularFS) Open(name string) (fs.File, error) {
	f, err := r.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%q is a special file", name), f.Close())
	}
	return f, nil
}
