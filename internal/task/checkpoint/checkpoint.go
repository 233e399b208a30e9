// Package checkpoint stores the state of a fence in which no command is running, and puts that state into a new fence.
//
// A [Recorder] writes an episode's checkpoints into one folder, which holds three kinds of file, each named by its SHA-256: a
// checkpoint, which has the fence's [sandbox.History] and names a listing; a listing, which says how the files differ from a fresh
// copy's; and the content of a file. So whatever several checkpoints have in common is stored once. Nothing is synced to disk, and
// [Open] notices what a crash has damaged.
//
// A restored file has a new inode number and change time. A file that was only read has the access time that it had before.
package checkpoint

import (
	"fmt"
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
)

// These bound what a Recorder stores. Past any of them, Take fails.
const (
	maxStored   = 1 << 30       // the bytes in one Recorder's folder
	maxRestored = 4 * maxStored // the bytes that one checkpoint restores, which may hold the same content many times
	maxListing  = 64 << 20
	maxEntries  = 250_000 // the files and folders in one of a fence's writable places
	maxDepth    = 128
	maxPath     = 4000 // a hard link is made by its whole path, which the kernel bounds
	maxExtents  = 10_000
)

// format is raised whenever an older program would restore a newer checkpoint wrongly.
const format = 1

// A header is the stored form of a checkpoint.
type header struct {
	Format  int             `json:"format"`
	Listing string          `json:"listing"`
	History sandbox.History `json:"history"`
}

// A Checkpoint is a stored state of a fence. It may be restored any number of times, also at once, while its folder exists.
type Checkpoint struct {
	store   store
	header  header
	listing listing
}

// Open reads the checkpoint that [Recorder.Take] has stored in dir under name. It fails if any part is missing or damaged.
func Open(dir, name string) (*Checkpoint, error) {
	c, err := load(dir, name)
	if err != nil {
		return nil, err
	}
	for content, size := range c.listing.contents() {
		if err := c.store.verify(content, size, io.Discard); err != nil {
			return nil, unusable(dir, err)
		}
	}
	return c, nil
}

// load is like Open, but reads no file's content.
func load(dir, name string) (*Checkpoint, error) {
	c := &Checkpoint{store: store(dir)}
	if err := c.store.readJSON(name, &c.header); err != nil {
		return nil, unusable(dir, err)
	}
	if c.header.Format != format {
		return nil, unusable(dir, fmt.Errorf("it has format %d, and this cavesson reads format %d", c.header.Format, format))
	}
	if err := c.store.readJSON(c.header.Listing, &c.listing); err != nil {
		return nil, unusable(dir, err)
	}
	if err := c.listing.check(); err != nil {
		return nil, unusable(dir, err)
	}
	return c, nil
}

func unusable(dir string, err error) error {
	return fmt.Errorf("cannot use the checkpoint in %s: %w", dir, err)
}

// Export puts what one checkpoint of dir needs into the folder to, where [Open] finds it under the same name. It creates that folder
// if necessary, and uses hard links where it can.
func Export(dir, name, to string) error {
	c, err := load(dir, name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	needed := []string{name, c.header.Listing}
	for content := range c.listing.contents() {
		needed = append(needed, content)
	}
	for _, file := range needed {
		if err := c.store.export(file, store(to)); err != nil {
			return fmt.Errorf("exporting a checkpoint: %w", err)
		}
	}
	return nil
}
