// Package cache keeps compiled code on disk, one folder for each module. The contents are run as native code, so an entry is used
// only if its checksum matches, and only from a folder that nobody else can write.
package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

const sumFile = "sha256"

// An Entry is the cache folder for one module's compiled code.
type Entry struct{ Dir string }

// Open returns the entry for a module compiled by an engine.
func Open(root, engine string, binary []byte) (Entry, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return Entry{}, fmt.Errorf("making the cache of compiled modules: %w", err)
	}
	info, err := os.Stat(root)
	if err != nil {
		return Entry{}, err
	}
	if !private(info) {
		return Entry{}, fmt.Errorf("other users can write to the cache %s, which holds native code; use a folder that only you can write", root)
	}
	return Entry{filepath.Join(root, fmt.Sprintf("%s-%x", engine, sha256.Sum256(binary)))}, nil
}

// Whole reports whether the entry exists and still matches its checksum.
func (e Entry) Whole() bool {
	want, err := os.ReadFile(filepath.Join(e.Dir, sumFile))
	if err != nil {
		return false
	}
	got, err := digest.Tree(e.Dir, sumFile)
	return err == nil && got == string(want)
}

// Fill replaces the entry with the files that write puts in dir, which is "" if no folder could be made. Only write's error is
// returned: an entry that cannot be installed, perhaps because another process was quicker, costs one more compilation at worst.
func (e Entry) Fill(write func(dir string) error) error {
	temp, err := os.MkdirTemp(filepath.Dir(e.Dir), "new-")
	if err != nil {
		return write("")
	}
	defer os.RemoveAll(temp)
	if err := write(temp); err != nil {
		return err
	}
	if seal(temp) == nil && !e.Whole() {
		_ = os.RemoveAll(e.Dir)
		_ = os.Rename(temp, e.Dir)
	}
	return nil
}

// seal writes the checksum of the files in dir, which [Entry.Whole] verifies.
func seal(dir string) error {
	sum, err := digest.Tree(dir, sumFile)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, sumFile), []byte(sum), 0o600)
}
