package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// openLevels bounds a cursor's descriptors: it keeps this many of the deepest folders open, and one in this many above.
const openLevels = 32

// A cursor reaches the paths of a tree through the folders that it opened for the last one. An [os.Root] alone would
// open every folder on the way each time, which makes the cost of a deep tree grow with the square of its depth.
//
// A cursor serves one operation, and fails once that operation's context has ended.
type cursor struct {
	ctx   context.Context
	top   *os.Root
	stack []openFolder // from just below the top to the last path's folder
}

type openFolder struct {
	path string
	root *os.Root // nil if it has been closed
}

func openCursor(ctx context.Context, dir string) (*cursor, error) {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &cursor{ctx: ctx, top: top}, nil
}

// at returns the folder that holds name, and name's last part. The folder is valid until the next call.
func (c *cursor) at(name Text) (folder *os.Root, base string, err error) {
	if err := context.Cause(c.ctx); err != nil {
		return nil, "", err
	}
	slash := strings.LastIndexByte(string(name), '/')
	dir, base := string(name[:slash+1]), string(name[slash+1:])
	folder, done := c.climb(dir)
	for done < len(dir) {
		next := done + strings.IndexByte(dir[done:], '/') + 1
		// With the dot, a pipe in a folder's place is refused and not waited on.
		if folder, err = folder.OpenRoot(dir[done:next] + "."); err != nil {
			return nil, "", fmt.Errorf("reaching %.200q: %w", name, err)
		}
		c.stack, done = append(c.stack, openFolder{dir[:next], folder}), next
		if far := len(c.stack) - 1 - openLevels; far > 0 && far%openLevels != 0 {
			c.stack[far].close()
		}
	}
	return folder, base, nil
}

// climb goes up to the deepest open folder on the way to dir, and returns it and the length of its path.
func (c *cursor) climb(dir string) (*os.Root, int) {
	for len(c.stack) > 0 {
		last := &c.stack[len(c.stack)-1]
		if last.root != nil && strings.HasPrefix(dir, last.path) {
			return last.root, len(last.path)
		}
		last.close()
		c.stack = c.stack[:len(c.stack)-1]
	}
	return c.top, 0
}

func (f *openFolder) close() {
	if f.root != nil {
		_ = f.root.Close()
		f.root = nil
	}
}

func (c *cursor) close() {
	c.climb("")
	_ = c.top.Close()
}

// do runs an operation on the last part of name, in its folder. An error names the whole path.
func (c *cursor) do(name Text, operation func(folder *os.Root, base string) error) error {
	folder, base, err := c.at(name)
	if err != nil {
		return err
	}
	err = operation(folder, base)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == base {
		failed.Path = fmt.Sprintf("%.200s", name)
	}
	return err
}

// open opens name only if it is a regular file itself.
func (c *cursor) open(name Text) (f *os.File, err error) {
	err = c.do(name, func(folder *os.Root, base string) error {
		f, err = openRegular(folder, base)
		return err
	})
	return f, err
}

// reader makes r fail as the cursor does, so that a large file does not hold up an interrupt.
func (c *cursor) reader(r io.Reader) io.Reader { return contextReader{c.ctx, r} }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// openRegular opens name only if it is a regular file itself.
func openRegular(root *os.Root, name string) (*os.File, error) {
	before, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file", name)
	}
	f, err := root.OpenFile(name, readFlags, 0)
	if err != nil {
		return nil, err
	}
	if after, err := f.Stat(); err != nil || !os.SameFile(before, after) {
		return nil, errors.Join(errChanged(Text(name)), err, f.Close())
	}
	return f, nil
}

// readFile copies e's file, which must have e's size, to w and returns its digest.
func readFile(from *cursor, e Entry, w io.Writer) (string, error) {
	f, err := from.open(e.Path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	return copyExactly(w, from.reader(f), e)
}

// copyExactly copies r, which must have e's size, to w and returns its digest.
func copyExactly(w io.Writer, r io.Reader, e Entry) (string, error) {
	h := sha256.New()
	n, err := io.Copy(io.MultiWriter(h, w), io.LimitReader(r, e.Size+1))
	if err == nil && n != e.Size {
		err = errChanged(e.Path)
	}
	return hex.EncodeToString(h.Sum(nil)), err
}

func errChanged(name Text) error {
	return fmt.Errorf("%q has changed since it was recorded; restore it, or start a new run", name)
}

// WriteFile makes a new file of mode 0644 from r. Its zeros take no disk.
func WriteFile(root *os.Root, name string, r io.Reader) error {
	return writeFile(root, name, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// writeFile makes a new file of mode 0644 that holds what fill writes.
func writeFile(root *os.Root, name string, fill func(io.Writer) error) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	w := &sparseWriter{file: f}
	err = fill(w)
	if err == nil && w.endsInHole {
		err = f.Truncate(w.size)
	}
	return errors.Join(err, f.Chmod(0o644), f.Close()) // whatever the umask
}

// A sparseWriter skips blocks of zeros, so that a file which cost the agent no disk costs us none.
type sparseWriter struct {
	file       *os.File
	size       int64
	endsInHole bool
}

var zeroBlock [blockSize]byte

func (w *sparseWriter) Write(p []byte) (int, error) {
	data := 0 // where the bytes start that are still to be written
	flush := func(end int) error {
		_, err := w.file.WriteAt(p[data:end], w.size+int64(data))
		return err
	}
	for at := 0; at < len(p); {
		next := min(at+len(zeroBlock)-int((w.size+int64(at))%blockSize), len(p))
		w.endsInHole = bytes.Equal(p[at:next], zeroBlock[:next-at])
		if w.endsInHole {
			if err := flush(at); err != nil {
				return data, err
			}
			data = next
		}
		at = next
	}
	if err := flush(len(p)); err != nil {
		return data, err
	}
	w.size += int64(len(p))
	return len(p), nil
}

// copyChecked copies a file, which must match e, to w.
func copyChecked(src *cursor, e Entry, w io.Writer) error {
	sum, err := readFile(src, e, w)
	if err == nil && sum != e.SHA256 {
		return errChanged(e.Path)
	}
	return err
}
