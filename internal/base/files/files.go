// Package files has the shared file helpers: crash-safe writes, locks, scratch folders, links and trees in memory.
package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Unfinished is the suffix of a file's temporary name while [Save] is writing it.
const Unfinished = ".part"

// Save replaces a file, and returns once the data is on the disk. After a crash or a power failure, the file has its old content or
// all of the new. Only one writer may save a given path at a time.
func Save(path string, data []byte) error {
	temporary := path + Unfinished
	err := write(temporary, os.O_TRUNC, data)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return syncOne(filepath.Dir(path))
}

// Append adds data to a file, and returns once it is on the disk. After a failure, the file may hold part of data.
func Append(path string, data []byte) error { return write(path, os.O_APPEND, data) }

func write(path string, flag int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = flush(file)
	}
	return errors.Join(err, file.Close())
}

// SaveJSON is [Save] for a value, as [EncodeJSON] writes it.
func SaveJSON(path string, v any) error {
	data, err := EncodeJSON(v, "  ")
	if err != nil {
		return err
	}
	return Save(path, data)
}

// EncodeJSON returns v as indented JSON. It leaves <, > and & unescaped, so that the text is easy to search.
func EncodeJSON(v any, indent string) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetIndent("", indent)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return b.Bytes(), err
}

// Read reads a regular file of at most limit bytes. It follows links, so it is not for files that an agent left.
func Read(path string, limit int64) ([]byte, error) {
	refuse := func(reason error) error { return &fs.PathError{Op: "read", Path: path, Err: reason} }
	const tooLong = "larger than the limit of %d bytes; check that it is the right file"
	info, err := os.Stat(path) // Check the file's type before opening it, because opening a named pipe would block.
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, refuse(errors.New("this is a folder; name a file"))
	case !info.Mode().IsRegular():
		return nil, refuse(errors.New("this is not a regular file; save its content to one"))
	case info.Size() > limit:
		return nil, refuse(fmt.Errorf(tooLong, limit))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, max(limit, limit+1))) // One extra byte reveals a longer file; max avoids overflow.
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit { // The file grew after Stat, or reported a wrong size, as files in /proc do.
		return nil, refuse(fmt.Errorf(tooLong, limit))
	}
	return data, nil
}

// A Tree is a small set of files held in memory, by slash-separated path.
type Tree map[string][]byte

// ReadTree reads the files at and under these paths, leaving out Go's test files.
func ReadTree(from fs.FS, paths ...string) (Tree, error) {
	files := Tree{}
	for _, top := range paths {
		err := fs.WalkDir(from, top, func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && !strings.HasSuffix(name, "_test.go") {
				files[name], err = fs.ReadFile(from, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Add copies the files of more into the tree, under dir.
func (f Tree) Add(dir string, more Tree) {
	for name, data := range more {
		f[path.Join(dir, name)] = data
	}
}

// Digest returns the hexadecimal SHA-256 of the salts and the tree's paths and contents.
func (f Tree) Digest(salts ...string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", salts)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(h, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// Write creates the tree's files under dir.
func (f Tree) Write(dir string) error {
	for name, data := range f {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

const (
	// manyFiles is the number of files above which syncing their whole file system is quicker than syncing each file.
	manyFiles = 256
	// syncsAtOnce is how many files are synced concurrently. Concurrent syncs share one commit of the file system's journal.
	syncsAtOnce = 16
)

// Sync returns once these files and folders are on the disk, with their names and all that they hold. They must be on
// one file system, and nothing may be writing to them.
func Sync(paths ...string) error {
	var all []string
	for _, path := range paths {
		all = append(all, filepath.Dir(path))
		err := filepath.WalkDir(path, func(name string, d fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if d.IsDir() || d.Type().IsRegular() {
				all = append(all, name)
			}
			if canSyncFileSystem && len(all) > manyFiles {
				return fs.SkipAll
			}
			return nil
		})
		if canSyncFileSystem && (len(all) > manyFiles || errors.Is(err, syscall.ENAMETOOLONG)) {
			return syncFileSystem(path)
		}
		if err != nil {
			return err
		}
	}
	slices.Sort(all)
	return syncEach(slices.Compact(all))
}

// Move renames a file or folder, creating the parents of its new name, and returns once that name is on the disk.
func Move(from, to string) error {
	changed := []string{filepath.Dir(from)}
	for dir := filepath.Dir(to); ; dir = filepath.Dir(dir) {
		changed = append(changed, dir)
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			break
		}
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncEach(slices.Compact(changed))
}

func syncEach(paths []string) error {
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	for _, path := range paths {
		group.Go(func() error { return syncOne(path) })
	}
	return group.Wait()
}

func syncOne(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // Windows syncs only what is open for writing, which a folder cannot be.
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return err
		}
		flag = os.O_WRONLY
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return flush(file)
}

// flush syncs a file. It ignores the error of a file system that does not support syncing, as some network ones do not.
func flush(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
