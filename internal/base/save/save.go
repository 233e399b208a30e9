// Package save writes files so that the old one or the whole new one is there, whenever the process dies or the power fails.
package save

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

// Unfinished ends the name of a file that is being written.
const Unfinished = ".part"

// File returns once the data is on the disk. It is for one writer at a time.
func File(path string, data []byte) error {
	err := write(path+Unfinished, os.O_TRUNC, data)
	if err == nil {
		err = os.Rename(path+Unfinished, path)
	}
	if err != nil {
		_ = os.Remove(path + Unfinished)
		return err
	}
	return syncOne(filepath.Dir(path))
}

// Append adds to a file, and returns once the data is on the disk. After a failure, a part of it may be there.
func Append(path string, data []byte) error { return write(path, os.O_APPEND, data) }

func write(path string, flag int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = flush(file)
	}
	return errors.Join(err, file.Close())
}

// JSON is [File] for a value, as [Encode] writes it.
func JSON(path string, v any) error {
	data, err := Encode(v)
	if err != nil {
		return err
	}
	return File(path, data)
}

// Encode returns JSON that is indented, and easy to search.
func Encode(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return b.Bytes(), err
}
