package workspace

import (
	"errors"
	"io"
	"os"
)

// An Extent is a part of a sparse file that holds data.
type Extent struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// asStored describes the file that holds e's bytes in a change set.
func (e Change) asStored() Entry {
	stored := e.Entry
	if e.Stored != "" {
		stored.Path = e.Stored
	}
	if e.Sparse {
		stored.Size = 0
		for _, x := range e.Extents {
			stored.Size += x.Size
		}
	}
	return stored
}

// checkStorage checks that e's content is stored at a path inside the change set, and that its extents fit in the file.
func (e Change) checkStorage() error {
	if !e.hasBytes() && (e.Stored != "" || e.Sparse) || !e.Sparse && len(e.Extents) > 0 {
		return errors.New("it has no bytes to store in that way")
	}
	if e.Stored != "" && !cleanPath(string(e.Stored)) {
		return errors.New("its bytes are not at a plain path inside the change set")
	}
	var end int64
	for _, x := range e.Extents {
		if x.Offset < end || x.Offset > e.Size || x.Size <= 0 || x.Size > e.Size-x.Offset {
			return errors.New("its extents are out of order, or outside the file")
		}
		end = x.Offset + x.Size
	}
	return nil
}

// ReadExtents returns a reader for the given extents of f, one after another.
func ReadExtents(f *os.File, extents []Extent) io.Reader {
	parts := make([]io.Reader, len(extents))
	for i, x := range extents {
		parts[i] = io.NewSectionReader(f, x.Offset, x.Size)
	}
	return io.MultiReader(parts...)
}

// An extentWriter is the inverse of ReadExtents: it writes a stream of bytes back to the offsets of the extents.
type extentWriter struct {
	to      io.WriterAt
	extents []Extent // the extents that are not complete yet
	filled  int64    // the bytes written so far to extents[0]
}

func (w *extentWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && len(w.extents) > 0 {
		x := w.extents[0]
		part := p[n:][:min(int64(len(p)-n), x.Size-w.filled)]
		if _, err := w.to.WriteAt(part, x.Offset+w.filled); err != nil {
			return n, err
		}
		n += len(part)
		w.filled += int64(len(part))
		if w.filled == x.Size {
			w.extents, w.filled = w.extents[1:], 0
		}
	}
	return len(p), nil // surplus bytes are dropped here, and caught by the caller's size check
}

// rebuildSparse creates e's file in folder from its stored extents.
func rebuildSparse(src *cursor, folder *os.Root, name string, e Change) error {
	f, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	err = copyChecked(src, e.asStored(), &extentWriter{to: f, extents: e.Extents})
	if err == nil {
		err = f.Truncate(e.Size)
	}
	return errors.Join(err, f.Close())
}

// sparseHead returns up to n bytes from the start of e's file, given its stored extents.
func sparseHead(stored io.Reader, e Change, n int64) ([]byte, error) {
	head := make([]byte, min(n, e.Size))
	for _, x := range e.Extents {
		if x.Offset >= n {
			break
		}
		if _, err := io.ReadFull(stored, head[x.Offset:min(x.Offset+x.Size, n)]); err != nil {
			return nil, err
		}
	}
	return head, nil
}
