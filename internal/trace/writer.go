package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// A Writer appends records to a file, each with one write. It is not safe for concurrent use.
type Writer struct {
	file *os.File
	line bytes.Buffer
	err  error
}

// Create starts a new trace.
func Create(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	return &Writer{file: file}, err
}

// Write adds a record. After a failure it writes no more, so a trace never has a gap.
func (w *Writer) Write(r Record) error {
	if w.err != nil {
		return w.err
	}
	err := w.encode(&r)
	// encoding/json writes this escape in place of a byte that is not UTF-8.
	if m := r.message(); err == nil && m != nil && bytes.Contains(w.line.Bytes(), []byte(`\ufffd`)) {
		r.Exact = m.Append(nil)
		err = w.encode(&r)
	}
	if err == nil {
		_, err = w.file.Write(w.line.Bytes())
	}
	if err != nil {
		w.err = fmt.Errorf("writing the trace: %w", err)
	}
	return w.err
}

func (w *Writer) encode(r *Record) error {
	w.line.Reset()
	e := json.NewEncoder(&w.line)
	e.SetEscapeHTML(false) // people grep for `>` and `&&`
	return e.Encode(r)
}

// Close returns the first error of any write.
func (w *Writer) Close() error { return errors.Join(w.err, w.file.Close()) }
