// Package cache keeps compiled code on disk, one folder for each module. What it holds is run as native code, so an
// entry is used only if it is whole, and only from a folder that nobody else can write.
package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

const sumFile = "sha256"

// An Entry is the place for one module's code.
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

// Whole reports whether the entry exists and is as it was written.
func (e Entry) Whole() bool {
	want, err := os.ReadFile(filepath.Join(e.Dir, sumFile))
	if err != nil {
		return false
	}
	got, err := digest.Tree(e.Dir, sumFile)
	return err == nil && got == string(want)
}

// Fill replaces the entry with what write puts in a folder. Only write's error counts: an entry that could not be put
// in place, perhaps because another process was quicker, costs one more compilation at worst.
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

// seal writes the sum that Whole checks.
func seal(dir string) error {
	sum, err := digest.Tree(dir, sumFile)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, sumFile), []byte(sum), 0o600)
}
