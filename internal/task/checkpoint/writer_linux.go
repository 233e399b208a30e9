package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

var errFull = fmt.Errorf("an episode's checkpoints may hold only %d MiB", maxStored>>20)

// A writer adds files to a store, within its bound, and keeps secrets out of it.
type writer struct {
	store   store
	source  store // that of the checkpoint from which the fence was restored, or ""
	secrets secret.Set
	room    int64           // how many more bytes may be stored
	stored  map[string]bool // the names that have been written
	buffer  []byte          // for a small file
}

func (w *writer) holdsSecret(text string) bool {
	return slices.ContainsFunc(w.secrets, func(secret string) bool { return strings.Contains(text, secret) })
}

// put stores size bytes under their digest, unless they are there.
func (w *writer) put(name string, size int64, content io.Reader) error {
	if w.stored[name] {
		return nil
	}
	if size > w.room {
		return errFull
	}
	if len(w.stored) == 0 {
		if err := os.MkdirAll(string(w.store), 0o755); err != nil {
			return err
		}
	}
	// A branch starts with much of its source's content, which then takes no more room.
	if w.source == "" || os.Link(w.source.path(name), w.store.path(name)) != nil {
		if err := w.store.write(name, content); err != nil {
			return err
		}
	}
	w.room -= max(size, block)
	w.stored[name] = true
	return nil
}

func (w *writer) putJSON(v any) (name string, err error) {
	data, err := json.Marshal(v)
	if err != nil {
		return "", err
	}
	if err := checkJSONSize(data); err != nil {
		return "", err
	}
	if w.holdsSecret(string(data)) {
		return "", fmt.Errorf("the fence's history: %w", errSecret)
	}
	name = fmt.Sprintf("%x", sha256.Sum256(data))
	return name, w.put(name, int64(len(data)), bytes.NewReader(data))
}

// storeContent stores the data of the regular file n, which is in dir, and notes it in e. It reads all of the data before it writes
// any, so that a secret never reaches the disk.
func (w *writer) storeContent(ctx context.Context, dir *os.File, n *node, e *entry) error {
	fd, err := openQuietly(int(dir.Fd()), n.name, 0)
	if err != nil {
		return os.NewSyscallError("open", err)
	}
	f := os.NewFile(uintptr(fd), n.name)
	defer f.Close()
	if err := checkUnchanged(fd, n); err != nil {
		return err
	}
	e.Size = n.size
	if e.Extents, err = workspace.ExtentsOf(f, n.size); err != nil {
		return err
	}
	size := e.dataBytes()
	switch {
	case len(e.Extents) > maxExtents:
		return errors.New("it has too many holes")
	case n.allocated > 2*size+1<<20: // A restored file would take less of the limit on disk.
		return errors.New("it has room reserved that holds no data")
	case size == 0:
		return nil
	}
	if size <= smallFile {
		e.Content, err = w.putSmall(workspace.ReadExtents(f, e.Extents), size)
	} else {
		e.Content, err = w.putLarge(ctx, func() io.Reader { return workspace.ReadExtents(f, e.Extents) }, size)
	}
	if err != nil {
		return err
	}
	return checkUnchanged(fd, n)
}

// smallFile is the most bytes that are read into memory at once.
const smallFile = 1 << 20

func (w *writer) putSmall(content io.Reader, size int64) (name string, err error) {
	w.buffer = slices.Grow(w.buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(content, w.buffer); err != nil {
		return "", err
	}
	if slices.ContainsFunc(w.secrets, func(secret string) bool { return bytes.Contains(w.buffer, []byte(secret)) }) {
		return "", errSecret
	}
	name = fmt.Sprintf("%x", sha256.Sum256(w.buffer))
	return name, w.put(name, size, bytes.NewReader(w.buffer))
}

// putLarge stores what each call of read returns.
func (w *writer) putLarge(ctx context.Context, read func() io.Reader, size int64) (name string, err error) {
	if name, err = w.digest(ctx, read()); err != nil {
		return "", err
	}
	if w.stored[name] {
		return name, nil
	}
	if err := w.put(name, size, read()); err != nil {
		return "", err
	}
	// If a process has written to the file after all, what was copied has not been searched for secrets.
	if err := w.store.verify(name, size, io.Discard); err != nil {
		delete(w.stored, name)
		return "", errors.Join(errChanged, os.Remove(w.store.path(name)))
	}
	return name, nil
}

func checkUnchanged(fd int, n *node) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	if stampOf(&st) != n.stamp {
		return errChanged
	}
	return nil
}

// digest returns the name under which content is stored. It fails if content holds a secret.
func (w *writer) digest(ctx context.Context, content io.Reader) (string, error) {
	sum := sha256.New()
	finder := w.secrets.Writer(sum) // This changes nothing unless it finds a secret.
	for {
		if err := context.Cause(ctx); err != nil {
			return "", err
		}
		n, err := io.Copy(finder, io.LimitReader(content, 16<<20))
		if err != nil {
			return "", err
		}
		if n == 0 {
			break
		}
	}
	_ = finder.Close() // A hash takes every write.
	if slices.ContainsFunc(w.secrets, finder.Found) {
		return "", errSecret
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
