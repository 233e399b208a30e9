package files

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const canSyncFileSystem = true

// syncFileSystem syncs the whole file system that holds path.
func syncFileSystem(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Syncfs(int(file.Fd())); err != nil {
		return &os.PathError{Op: "syncfs", Path: path, Err: err}
	}
	return nil
}

// Full returns an error if the scratch folder's disk is full, so that a caller can blame a failure on the disk and not on the work.
func (d *Scratch) Full() error {
	var fs unix.Statfs_t
	if unix.Statfs(d.path, &fs) == nil && fs.Blocks > 0 && (fs.Bavail*uint64(fs.Bsize) < 1<<20 || fs.Files > 0 && fs.Ffree < 16) {
		return fmt.Errorf("the disk that holds %s is full; make room, or set TMPDIR, and run again with --resume", d.path)
	}
	return nil
}
