package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A store is a folder of files that are named by their SHA-256, in hexadecimal.
type store string

func isDigest(name string) bool {
	return len(name) == 2*sha256.Size && strings.Trim(name, "0123456789abcdef") == ""
}

func (s store) path(name string) string { return filepath.Join(string(s), name) }

// open opens one of the store's files, and returns its size.
func (s store) open(name string) (*os.File, int64, error) {
	if !isDigest(name) {
		return nil, 0, fmt.Errorf("%.80q is not a SHA-256", name)
	}
	info, err := os.Lstat(s.path(name))
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", name)
	}
	f, err := os.Open(s.path(name))
	return f, info.Size(), err
}

// verify copies a file to w, and fails unless it has this size and the digest that is its name.
func (s store) verify(name string, size int64, w io.Writer) error {
	f, actual, err := s.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(sum, w), io.LimitReader(f, size)); err != nil {
		return err
	}
	if actual != size || hex.EncodeToString(sum.Sum(nil)) != name {
		return fmt.Errorf("%s is damaged", name)
	}
	return nil
}

func (s store) readJSON(name string, v any) error {
	f, size, err := s.open(name)
	if err != nil {
		return err
	}
	_ = f.Close()
	var data bytes.Buffer
	if err := s.verify(name, min(size, maxListing), &data); err != nil {
		return err
	}
	if err := checkJSONSize(data.Bytes()); err != nil {
		return err
	}
	return json.Unmarshal(data.Bytes(), v)
}

// checkJSONSize bounds the memory that decoding takes, which for a list of empty objects is a hundred times its length.
func checkJSONSize(data []byte) error {
	const maxObjects, maxValues = 1_000_000, 10_000_000
	if len(data) > maxListing || bytes.Count(data, []byte("{")) > maxObjects || bytes.Count(data, []byte(",")) > maxValues {
		return errors.New("it lists too many files")
	}
	return nil
}

// write creates a file, and leaves none if it fails.
func (s store) write(name string, content io.Reader) error {
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(s.path(name)))
	}
	return nil
}

// export gives another store one of this store's files, unless it has that already.
func (s store) export(name string, to store) error {
	f, _, err := s.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if os.Link(s.path(name), to.path(name)) == nil {
		return nil
	}
	if err := to.write(name, f); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
