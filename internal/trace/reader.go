package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// maxLine holds the largest message with every byte escaped, and its exact form.
const maxLine = 512 << 20

// A Reader reads a trace one record at a time.
type Reader struct {
	Header *Header
	lines  *bufio.Scanner
	line   int
}

// NewReader reads a trace's header.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{lines: bufio.NewScanner(from)}
	r.lines.Buffer(nil, maxLine)
	first, err := r.Next()
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case err != nil || first.Header == nil:
		return nil, errors.New("this is not a trace: it does not start with a header")
	case first.Header.Format > Format:
		return nil, version.NewerFormat("the trace", first.Header.Format, Format)
	}
	r.Header = first.Header
	return r, nil
}

// Line returns the line of the last record.
func (r *Reader) Line() int { return r.line }

// Next returns the next record, with its text exact, or io.EOF.
func (r *Reader) Next() (*Record, error) {
	for r.lines.Scan() {
		r.line++
		line := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		record := new(Record)
		err := json.Unmarshal(line, record)
		if m := record.message(); err == nil && m != nil && record.Exact != nil {
			err = m.Decode(record.Exact)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of the trace is damaged: %w", r.line, err)
		}
		return record, nil
	}
	if err := r.lines.Err(); err != nil {
		return nil, fmt.Errorf("after line %d of the trace: %w", r.line, err)
	}
	return nil, io.EOF
}
