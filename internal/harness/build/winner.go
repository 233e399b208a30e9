package build

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// These are the entries of the folder in which an evolution leaves its best candidate. As a harness, that folder stands for its
// source, so an edit always takes effect.
const (
	WinnerSource = "source"
	WinnerModule = "winner.wasm"
	WinnerMemory = "memory"
	// WinnerRecord holds an [Export]. Release 1.0.0 did not write it.
	WinnerRecord = ".cavesson-winner"
)

// An Export holds the digests of what an evolution wrote to its winner's folder, from which later edits can be told.
type Export struct {
	// Code is the source's [CodeDigest], and Folder covers every file.
	Code   string `json:"code"`
	Module string `json:"module"`
	Folder string `json:"folder"`
}

// ReadExport returns the record in a winner's folder. It is empty if there is none that can be read.
func ReadExport(dir string) (e Export) {
	data, err := files.Read(filepath.Join(dir, WinnerRecord), 1<<10)
	if err != nil || json.Unmarshal(data, &e) != nil {
		return Export{}
	}
	return e
}

// CodeDigest identifies a source without the files that only go test and cargo test read, and that they may write.
func CodeDigest(source files.Tree) string {
	code := maps.Clone(source)
	for _, name := range []string{"go.mod", "go.sum", "Cargo.toml", "Cargo.lock"} {
		delete(code, name)
	}
	return code.Digest()
}

// isWinner reports whether a folder is laid out as an evolution's winner, and is no harness in its own right.
func isWinner(folder *os.Root) bool {
	holds := func(pattern string) bool {
		found, _ := fs.Glob(regularFS{folder}, pattern) // It fails only for a bad pattern.
		return found != nil
	}
	if info, err := folder.Lstat(WinnerSource); err != nil || !info.IsDir() || !holds(WinnerModule) && !holds(WinnerRecord) {
		return false
	}
	return !slices.ContainsFunc(language.All, func(l language.Language) bool { return holds(l.Facts().Marker) })
}

// openSource opens the folder that holds the source of the harness at dir.
func openSource(dir string) (*os.Root, error) {
	root, err := os.OpenRoot(dir)
	if err != nil || !isWinner(root) {
		return root, err
	}
	defer func() { _ = root.Close() }()
	return root.OpenRoot(WinnerSource)
}

// Memory returns what the harness at path has learnt, if path is a winner's folder that holds a memory, and otherwise nil.
func Memory(path string) (*string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return nil, nil // Loading the harness reports a bad path.
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(WinnerMemory)
	switch {
	case errors.Is(err, fs.ErrNotExist) || !isWinner(root):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > budget.MaxMemoryBytes:
		return nil, fmt.Errorf("%s must be a plain file of at most %d bytes; restore it, or remove it",
			filepath.Join(path, WinnerMemory), budget.MaxMemoryBytes)
	}
	data, err := readAtMost(regularFS{root}, WinnerMemory, budget.MaxMemoryBytes)
	return new(string(data)), err
}

// checkNotStale refuses the module in a winner's folder once the source beside it has been edited.
func checkNotStale(path string, module []byte) error {
	if filepath.Base(path) != WinnerModule {
		return nil
	}
	dir := filepath.Dir(path)
	export := ReadExport(dir)
	if export.Module != digest.Bytes(module) {
		return nil
	}
	source, err := Source(filepath.Join(dir, WinnerSource))
	if errors.Is(err, ErrMissing) || err == nil && CodeDigest(source) == export.Code {
		return nil
	}
	return fmt.Errorf("%s was built before %s was edited; name the folder %s to use your edit, or copy the module elsewhere to use it as it is",
		path, filepath.Join(dir, WinnerSource), dir)
}
