package workspace

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
)

// Scan describes the tree that Copy makes of dir; "" is the empty tree.
// Links inside are recorded and not followed. Pipes and devices are errors.
func Scan(dir string) (Manifest, error) { return scan(dir, false) }

// ScanPublic is Scan for what an agent will see. Each .git folder stands for a
// repository of its HEAD commit alone, and a bare repository is an error.
func ScanPublic(dir string) (Manifest, error) { return scan(dir, true) }

func scan(dir string, public bool) (Manifest, error) {
	if dir == "" {
		return nil, nil
	}
	at, err := openCursor(context.Background(), dir)
	if err != nil {
		return nil, err
	}
	t := &tree{cursor: at, skipGit: public}
	defer t.close()
	m, err := t.manifest()
	if err == nil && public {
		if err = refuseBare(m); err == nil {
			m, err = withHeads(at.top, m)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Clean(dir), err)
	}
	return m, nil
}

func (t *tree) manifest() (Manifest, error) {
	if err := t.list("."); err != nil {
		return nil, err
	}
	if len(t.special) > 0 {
		return nil, fmt.Errorf("%q is a pipe, socket or device; remove it", t.special[0])
	}
	var m Manifest
	for _, n := range t.nodes {
		if n.Kind == File {
			if err := t.read(n, io.Discard); err != nil {
				return nil, err
			}
		}
		m = append(m, n.asCopied().Entry)
	}
	return m, nil
}
