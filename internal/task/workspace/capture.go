package workspace

import (
	"context"
	"fmt"
	"os"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// Options are those of a capture.
type Options struct {
	FinalText string
	// Secrets are masked in the files that are stored, and a new name or link that holds one is left out. See Unknown.
	Secrets secret.Set
	// DiskBytes is the limit on disk of the fence that made the tree. One that fits it is never too large for its size.
	DiskBytes int64
}

// Capture stores how dir differs from a Copy of base, as out/changes.json and
// out/changes/. It makes out if need be, and after a failure has left no change set there.
//
// Nothing that an agent leaves makes it fail, other than with ErrTooLarge. A process that still writes to dir can
// make it fail, but not make it leave dir.
func Capture(ctx context.Context, dir string, base Manifest, o Options, out string) (Changes, error) {
	return capture(ctx, dir, o, out, false, func(t *tree, top *node) (Changes, error) { return t.diff(top, base) })
}

func capture(ctx context.Context, dir string, o Options, out string, layer bool, choose func(*tree, *node) (Changes, error)) (Changes, error) {
	final := o.Secrets.Text(o.FinalText)
	if len(final) > maxFinal {
		return Changes{}, errFinalTooLong
	}
	t, top, err := openAgentsTree(ctx, dir)
	if err != nil {
		return Changes{}, err
	}
	defer func() {
		t.close()
		if top.Mode&0o500 != 0o500 {
			_ = os.Chmod(dir, top.fileMode)
		}
	}()
	t.secrets, t.layer, t.tally.room = o.Secrets, layer, roomFor(o.DiskBytes)
	if err := t.list("."); err != nil {
		return Changes{}, err
	}
	c, err := choose(t, top)
	if err != nil {
		return Changes{}, err
	}
	c.Final = final
	if err := c.store(t, out); err != nil {
		return Changes{}, err
	}
	return c, nil
}

func openAgentsTree(ctx context.Context, dir string) (*tree, *node, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		return nil, nil, fmt.Errorf("the workspace %s is not a folder", dir)
	}
	top := &node{Change{Entry: Entry{Path: ".", Kind: Dir, Mode: modeOf(info)}, ModTime: nanos(info.ModTime())}, info.Mode()}
	if top.Mode&0o500 != 0o500 {
		if err := os.Chmod(dir, info.Mode()|0o500); err != nil {
			return nil, nil, err
		}
	}
	at, err := openCursor(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	return &tree{cursor: at, agents: true, inodes: map[inode]Text{}}, top, nil
}
