package records

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A batch is a set of new files, written where no proposer sees them. Its paths are relative to the evolution's folder.
type batch struct{ dir, out string }

func (b *batch) path(name string) string { return filepath.Join(b.dir, name) }

func (b *batch) isPublished(name string) bool { return files.Exists(filepath.Join(b.out, name)) }

func (b *batch) write(name, content string) error {
	return files.Tree{name: []byte(content)}.Write(b.dir)
}

// publish has fill write a batch, syncs that to the disk, and moves its files into place. So whatever is in place is whole.
func (s *Store) publish(fill func(*batch) error) error {
	b := &batch{dir: s.path(RecordsDir + files.Unfinished), out: s.Out}
	if err := os.RemoveAll(b.dir); err != nil { // A killed process may have left it.
		return err
	}
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := fill(b); err != nil {
		return err
	}
	if err := filepath.WalkDir(b.dir, openToAll); err != nil {
		return err
	}
	if err := files.Sync(b.dir); err != nil {
		return err
	}
	for _, top := range []string{RecordsDir, HistoryDir} { // Whoever finds a candidate in the history then finds its records too.
		if files.Exists(b.path(top)) {
			if err := moveInto(b.path(top), s.path(top)); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(b.dir)
}

// openToAll undoes the umask, since the fence's user need not own the files.
func openToAll(path string, d fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if d.IsDir() {
		return os.Chmod(path, 0o755)
	}
	return os.Chmod(path, 0o644)
}

// moveInto renames from to to. If both are folders, it moves each entry instead, and leaves the others of to alone.
func moveInto(from, to string) error {
	if info, err := os.Lstat(to); err != nil || !info.IsDir() {
		return os.Rename(from, to)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := moveInto(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())); err != nil {
			return err
		}
	}
	return nil
}
