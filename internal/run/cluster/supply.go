package cluster

import (
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A supply writes an object that many jobs may need. It is named by a digest, and stored when a worker first lacks it.
type supply func(io.Writer) error

// treeDir holds a tree's files in its archive, whose about is their manifest.
const treeDir = "files"

func (t *ticket) offer(digest string, s supply) string {
	t.supplies[digest] = s
	return digest
}

// offerFiles offers a copy, never the source: a .git folder there has the whole history.
func (t *ticket) offerFiles(dir string, files workspace.Manifest) string {
	if len(files) == 0 {
		return ""
	}
	return t.offer(files.Digest(), t.c.treeSupply(func(dst string) error { return workspace.Copy(dir, dst, files) }, files))
}

// treeSupply packs what stage puts into an empty folder. files lists that, if it is known.
func (c *Coordinator) treeSupply(stage func(dst string) error, tree workspace.Manifest) supply {
	return func(w io.Writer) error {
		dir, err := c.scratch.Make()
		if err != nil {
			return err
		}
		defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
		staged, listed := filepath.Join(dir, treeDir), slices.Clone(tree)
		if err = os.Mkdir(staged, 0o755); err == nil {
			err = stage(staged)
		}
		if err == nil && tree == nil {
			listed, err = workspace.Scan(staged)
		}
		if err != nil {
			return err
		}
		for i := range listed {
			listed[i].Made = false
		}
		return pack(w, listed, dir, treeDir)
	}
}

func bytesSupply(data []byte) supply {
	return func(w io.Writer) error {
		return compress(w, func(w io.Writer) error { _, err := w.Write(data); return err })
	}
}

func layerSupply(dir string) supply {
	return func(w io.Writer) error {
		return compress(w, func(w io.Writer) error { return image.WriteLayer(w, dir) })
	}
}

// provide stores one of the ticket's supplies, and answers once that is over, which may be after the worker has asked again.
func (t *ticket) provide(name string, reply func(answer, []byte)) error {
	write := t.supplies[name]
	if write == nil {
		return breached("it asked for %.100q, which is no part of its job", name)
	}
	c, role := t.c, t.role
	c.tasks.Go(func() {
		_, err, _ := c.uploads.Do(string(role)+name, func() (any, error) { return nil, storeObject(c.ctx, c.js, role, name, write) })
		if err != nil && c.ctx.Err() == nil {
			c.note("Storing files for a worker: %v", err)
		}
		reply(answer{}, nil)
	})
	return nil
}
