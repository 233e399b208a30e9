package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Read reads a regular file of at most limit bytes. It follows links, so it is not for files that an agent left.
func Read(path string, limit int64) ([]byte, error) {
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
	return data, nil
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
