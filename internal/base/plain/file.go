// Package plain holds the text helpers that the whole program shares: reading
// files as people save them, and showing text that others wrote.
package plain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
)

// Clean normalises a user's text file: it decodes UTF-16 that has a byte-order
// mark, drops the mark, and turns CRLF into LF. Other bytes stay as they are,
// valid UTF-8 or not. data is not modified.
func Clean(data []byte) []byte {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		utf16 := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM) // the mark sets the order
		if decoded, err := utf16.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// ReadFile reads a regular file of at most limit bytes and cleans it.
// It follows links, so it is for the user's files and not for an agent's.
func ReadFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path) // before the open, which would wait on a pipe
	if err != nil {
		return nil, err
	}
	if err := readable(info, limit); err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, max(limit, limit+1))) // max: the sum may overflow
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit { // it grew, or its size was not the truth
		return nil, &fs.PathError{Op: "read", Path: path, Err: tooLong(limit)}
	}
	return Clean(data), nil
}

func readable(info fs.FileInfo, limit int64) error {
	switch {
	case info.IsDir():
		return errors.New("this is a folder; name a file")
	case !info.Mode().IsRegular():
		return errors.New("this is not a regular file; save its content to one")
	case info.Size() > limit:
		return tooLong(limit)
	}
	return nil
}

func tooLong(limit int64) error {
	return fmt.Errorf("larger than the limit of %d bytes; check that it is the right file", limit)
}
