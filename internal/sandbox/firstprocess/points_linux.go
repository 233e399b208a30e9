package firstprocess

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A point is a place in the overlay on which something is mounted.
type point struct {
	path   string
	folder bool
}

func mountPoints(layout []Node) []point {
	points := []point{{"/dev", true}}
	for _, n := range layout {
		if n.isMount() && !covered(layout, n.Path) {
			points = append(points, point{n.Path, n.Kind == Memory || n.Kind == Proc || n.Kind == Bind && isFolder(n.Tree)})
		}
	}
	return points
}

func (n Node) isMount() bool { return n.Kind != Folder && n.Kind != Pin }

// covered reports whether path lies inside a mount, and so not in the overlay.
func covered(layout []Node, path string) bool {
	return strings.HasPrefix(path, "/dev/") ||
		slices.ContainsFunc(layout, func(n Node) bool { return n.isMount() && strings.HasPrefix(path, n.Path+"/") })
}

// movable reports whether the upper layer hides a folder of ours. Overlay
// renames no folder that a lower layer has a part in, so the others need no pin.
func movable(path string) bool {
	for _, step := range steps(path) {
		info, err := os.Lstat(upperDir + step)
		if err != nil {
			return !errors.Is(err, unix.ENOENT)
		}
		if _, err := unix.Lgetxattr(upperDir+step, "user.overlay.opaque", nil); err == nil || !info.IsDir() {
			return true
		}
	}
	return false
}

// force puts a folder or file at path, with no link on the way, in place of
// whatever an earlier fence left there. Our own layer has dealt with the image.
func force(path string, folder bool) error {
	for _, step := range steps(path) {
		folder := folder || step != path
		info, err := os.Lstat(step)
		if err == nil && (folder && info.IsDir() || !folder && info.Mode().IsRegular()) {
			continue
		}
		if err := os.RemoveAll(step); err != nil {
			return err
		}
		if err := makeEmpty(step, folder); err != nil {
			return err
		}
	}
	return nil
}

// workFolder follows an image's links, since nothing is mounted there.
func workFolder(path string) error {
	if os.MkdirAll(path, 0o755) == nil {
		return nil
	}
	for _, step := range steps(path) {
		if info, err := os.Stat(step); err == nil && info.IsDir() {
			continue
		}
		if err := os.Remove(step); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
		if err := makeEmpty(step, true); err != nil {
			return err
		}
	}
	return nil
}

// steps returns /a, /a/b and /a/b/c for /a/b/c, and nothing for /.
func steps(path string) (paths []string) {
	for i := 2; i <= len(path); i++ {
		if i == len(path) || path[i] == '/' {
			paths = append(paths, path[:i])
		}
	}
	return paths
}
