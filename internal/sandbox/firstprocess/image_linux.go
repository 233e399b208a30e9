package firstprocess

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Where the parts of an overlay lie in the root that it then replaces.
const (
	ownDir     = "/own"   // our layer, above the image's
	imageDir   = "/image" // the image alone, to look at
	changesDir = "/changes"
	upperDir   = changesDir + "/" + Upper
	mergedDir  = "/merged"
)

// enterImage makes the overlay the root, and returns what is left to build.
func (b *builder) enterImage(image Image, layout []Node) ([]Node, error) {
	for _, dir := range []string{ownDir, imageDir, mergedDir} {
		if err := unix.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
	}
	lower, err := b.attachLayers(image)
	if err != nil {
		return nil, err
	}
	if err := mountOverlay(imageDir, "lowerdir="+lower+":"+mergedDir); err != nil { // it takes no fewer than two
		return nil, fmt.Errorf("%w; keep the cache on a local file system, such as ext4, xfs or btrfs", err)
	}
	points := mountPoints(layout)
	if err := fillOwnLayer(image, points); err != nil {
		return nil, err
	}
	rest := slices.DeleteFunc(slices.Clone(layout), func(n Node) bool { return n.Kind == Pin && !covered(layout, n.Path) && !movable(n.Path) })
	// Without volatile, the end of a fence waits for the whole file system to be synced.
	if err := mountOverlay(mergedDir, "volatile,lowerdir="+ownDir+":"+lower+",upperdir="+upperDir+",workdir="+changesDir+"/"+Work); err != nil {
		return nil, fmt.Errorf("%w; %s", err, UpperAdvice)
	}
	closeAll(b.frames...) // they go with the old root
	b.frames = nil
	if err := pivot(mergedDir); err != nil {
		return nil, err
	}
	for _, p := range points {
		if err := force(p.path, p.folder); err != nil {
			return nil, fmt.Errorf("set up %s: %w", p.path, err)
		}
	}
	if err := b.frame("/dev"); err != nil {
		return nil, err
	}
	return rest, b.frame("/proc")
}

// attachLayers returns the image's layers as overlay's options list them.
func (b *builder) attachLayers(image Image) (string, error) {
	var paths []string
	for i, n := range image.Layers {
		n.Path = fmt.Sprint("/", i)
		if err := b.bind(n.Tree, n); err != nil {
			return "", err
		}
		paths = append(paths, n.Path)
	}
	return strings.Join(paths, ":"), b.bind(image.Changes.Tree, Node{Path: changesDir})
}

func mountOverlay(path, options string) error {
	err := unix.Mount("overlay", path, "overlay", unix.MS_NOSUID|unix.MS_NODEV, "userxattr,"+options)
	if errors.Is(err, unix.ENODEV) {
		return errors.New("this kernel has no overlay file system: run `sudo modprobe overlay`")
	}
	return during("mount the image as an overlay", err)
}

func (i *Image) open() (err error) {
	if i == nil {
		return nil
	}
	i.Changes.Tree, err = openSource(i.Changes)
	if err != nil {
		return err
	}
	return openSources(i.Layers, false)
}

func (i *Image) asRoot() bool { return i != nil && i.Root }
