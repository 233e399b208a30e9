package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
)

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

var zeroBlock [leastBytes]byte

func (w *sparseWriter) Write(p []byte) (int, error) {
	data := 0 // where the bytes start that are still to be written
	flush := func(end int) error {
		_, err := w.file.WriteAt(p[data:end], w.size+int64(data))
		return err
	}
	for at := 0; at < len(p); {
		next := min(at+len(zeroBlock)-int((w.size+int64(at))%leastBytes), len(p))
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
