package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// Past this many files, one sync of their whole file system is quicker than one for each.
	manyFiles = 256
	// Syncs that wait together share a commit of the file system's journal.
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
