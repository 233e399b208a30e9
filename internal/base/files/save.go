// Package files holds what every part needs of the file system: writes that survive a crash, locks, scratch folders,
// and small trees in memory.
package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

// Unfinished ends the name of a file that is being written.
const Unfinished = ".part"

// Save replaces a file, and returns once the data is on the disk. Whenever the process dies or the power fails, the old
// file or the whole new one is there. It is for one writer at a time.
func Save(path string, data []byte) error {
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

// SaveJSON is [Save] for a value, as [EncodeJSON] writes it.
func SaveJSON(path string, v any) error {
	data, err := EncodeJSON(v)
	if err != nil {
		return err
	}
	return Save(path, data)
}

// EncodeJSON returns JSON that is indented, and easy to search.
func EncodeJSON(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return b.Bytes(), err
}
