package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// masks covers every place where the shown nodes would reveal a hidden path.
func masks(shown []firstprocess.Node, hide []string) (nodes []firstprocess.Node, err error) {
	for _, path := range hide {
		if path == "" {
			continue
		}
		hidden, err := futurePath(path)
		if err != nil {
			return nil, fmt.Errorf("cannot hide %s: %w", path, err)
		}
		for _, n := range shown {
			if n.Kind == firstprocess.Bind && within(hidden, n.Source) {
				nodes = append(nodes, firstprocess.Node{Kind: firstprocess.Mask, Path: n.Path + hidden[len(n.Source):]})
			}
		}
	}
	return nodes, nil
}

// futurePath is hostPath for a path whose end is missing or out of our reach.
func futurePath(path string) (string, error) {
	resolved, err := hostPath(path)
	unseen := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
	if path = filepath.Clean(path); !unseen || filepath.Dir(path) == path {
		return resolved, err
	}
	parent, err := futurePath(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}
