package fence

import (
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// pins makes a mount point of each folder above a read-only node that could
// otherwise be renamed, which would free the node's path for something else.
func pins(nodes []firstprocess.Node, writableRoot bool) (pinned []firstprocess.Node) {
	writable := map[string]bool{"/": writableRoot} // by the path of each mount
	for _, n := range nodes {
		was, seen := writable[n.Path]
		writable[n.Path] = isWritable(n) && (was || !seen)
	}
	for _, n := range nodes {
		if isWritable(n) {
			continue
		}
		for dir := filepath.Dir(n.Path); dir != "/"; dir = filepath.Dir(dir) {
			if _, mounted := writable[dir]; !mounted && inWritable(writable, dir) {
				writable[dir] = true
				pinned = append(pinned, firstprocess.Node{Kind: firstprocess.Pin, Path: dir})
			}
		}
	}
	return pinned
}

func inWritable(writable map[string]bool, path string) bool {
	if is, mounted := writable[path]; mounted || path == "/" {
		return is
	}
	return inWritable(writable, filepath.Dir(path))
}
