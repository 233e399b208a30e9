package firstprocess

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// ownLayer is the overlay layer that holds what the fence adds to an image, so that this does not count among the commands'
// changes. It maps each of its folders to what the image has at that path, or to nil.
type ownLayer map[string]fs.FileInfo

func fillOwnLayer(image Image, points []point) error {
	own := ownLayer{}
	for _, n := range image.Folders {
		if err := own.addFolder(n); err != nil {
			return fmt.Errorf("set up %s: %w", n.Path, err)
		}
	}
	for _, p := range points {
		if err := own.addPoint(p, image.Links); err != nil {
			return fmt.Errorf("set up %s: %w", p.path, err)
		}
	}
	for _, n := range image.Texts {
		if err := own.addText(n); err != nil {
			return fmt.Errorf("set up %s: %w", n.Path, err)
		}
	}
	return own.copyMetadata()
}

// inImage follows path through the image's folders, and returns the entry at
// which that ends and its path. The entry is nil if it is missing.
func inImage(path string) (info fs.FileInfo, at string) {
	for _, at = range prefixes(path) {
		if info, _ = os.Lstat(imageDir + at); info == nil || !info.IsDir() {
			break
		}
	}
	return info, at
}

// addFolder adds a folder, unless the image has something at its path.
func (own ownLayer) addFolder(n Node) error {
	if info, _ := inImage(n.Path); info != nil {
		return nil
	}
	if err := own.folders(n.Path); err != nil || !n.Shared {
		return err
	}
	return unix.Chmod(ownDir+n.Path, 0o1777)
}

// addPoint adds a mount point, which hides whatever the image has in its way, links above all. It refuses to hide one of the
// given links.
func (own ownLayer) addPoint(p point, links []string) error {
	if info, at := inImage(p.path); info != nil && info.Mode()&fs.ModeSymlink != 0 && slices.Contains(links, at) {
		return fmt.Errorf("%s is a link in this image; name the path that it leads to", at)
	}
	if p.folder {
		return own.folders(p.path)
	}
	if err := own.folders(filepath.Dir(p.path)); err != nil {
		return err
	}
	return own.file(p.path, nil)
}

// addText adds a file, if the image or this layer has its parent folder.
func (own ownLayer) addText(n Node) error {
	dir := filepath.Dir(n.Path)
	info, _ := inImage(dir)
	if _, ours := own[dir]; !ours && (info == nil || !info.IsDir()) {
		return nil
	}
	if err := own.folders(dir); err != nil {
		return err
	}
	return own.file(n.Path, n.Data)
}

// file writes a file, unless this layer has a folder at its path. If a mount needs a file there, forceMountPoint makes one later.
func (own ownLayer) file(path string, data []byte) error {
	if _, ours := own[path]; ours {
		return nil
	}
	return os.WriteFile(ownDir+path, data, 0o644)
}

// folders makes the folder at path and its parents in this layer.
func (own ownLayer) folders(path string) error {
	for _, step := range prefixes(path) {
		if _, made := own[step]; made {
			continue
		}
		err := unix.Mkdir(ownDir+step, 0o755)
		if errors.Is(err, unix.EEXIST) {
			return CheckKind(step, false, true)
		}
		if err != nil {
			return err
		}
		own[step], _ = inImage(step)
	}
	return nil
}

// copyMetadata gives this layer's folders the modes and times of the image's folders that they merge with, because overlay shows
// those of the topmost layer.
func (own ownLayer) copyMetadata() error {
	for path, info := range own {
		if info == nil || !info.IsDir() {
			continue
		}
		if err := os.Chmod(ownDir+path, info.Mode()); err != nil {
			return err
		}
		if err := os.Chtimes(ownDir+path, info.ModTime(), info.ModTime()); err != nil {
			return err
		}
	}
	return nil
}
