package evolve

import (
	"errors"
	"io/fs"
	"os"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// replaceDir has fill write the folder temp, syncs that to the disk, and moves it to dir. A failure leaves dir as it was.
func replaceDir(dir, temp string, fill func(string) error) error {
	old := temp + ".old"
	if err := errors.Join(os.RemoveAll(temp), os.RemoveAll(old)); err != nil { // A killed process may have left these folders.
		return err
	}
	if err := os.MkdirAll(temp, 0o755); err != nil {
		return err
	}
	if err := fill(temp); err != nil {
		return err
	}
	if err := files.Sync(temp); err != nil {
		return err
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := files.Move(temp, dir); err != nil {
		_ = os.Rename(old, dir) // This fails harmlessly if dir did not exist before.
		return err
	}
	return os.RemoveAll(old)
}
