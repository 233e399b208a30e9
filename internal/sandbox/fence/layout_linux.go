package fence

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// memoryFolders are the writable tmpfs folders of a fence. Each needs a size, since the default is half of the machine's
// memory.
var memoryFolders = []firstprocess.Node{
	{Kind: firstprocess.Memory, Path: "/tmp", Size: 2 << 30},
	{Kind: firstprocess.Memory, Path: "/var/tmp", Size: 256 << 20},
	sharedMemory,
	{Kind: firstprocess.Memory, Path: Home, Size: 1 << 30},
}

var (
	sharedMemory = firstprocess.Node{Kind: firstprocess.Memory, Path: "/dev/shm", Size: 256 << 20}
	stateFolder  = firstprocess.Node{Kind: firstprocess.Memory, Path: State, Size: 1 << 30}
)

// layout is a fence's file system, whichever back end builds it.
type layout struct {
	base  []firstprocess.Node // the system folders, /etc and /dev, and the masks over them
	named []firstprocess.Node // the folders in memory and what the Spec asks for, parents before children
	image *firstprocess.Image // the image under all those, or nil
	ids   firstprocess.IDs    // the ids that commands have inside
}

func (s Spec) workDir() string { return filepath.Clean(cmp.Or(s.Dir, s.Root.home())) }

func (s Spec) layout() (layout, error) {
	if !filepath.IsAbs(s.workDir()) {
		return layout{}, fmt.Errorf("the working folder %q is not an absolute path; use one such as /app", s.Dir)
	}
	inputs, err := s.inputs()
	if err != nil {
		return layout{}, err
	}
	if s.Root != nil {
		return s.imageLayout(inputs)
	}
	// Always hide the temporary folder, which holds the workspaces of other fences.
	hidden, err := masks(system(), append([]string{os.TempDir()}, s.Hide...))
	if err != nil {
		return layout{}, err
	}
	return layout{
		base:  slices.Concat(system(), hidden),
		named: s.arrange(slices.Concat(memoryFolders, inputs)),
		ids:   firstprocess.IDs{UID: userID, GID: userID},
	}, nil
}

// arrange adds the pins and the working folder to the nodes, and sorts them into the order in which they are mounted.
func (s Spec) arrange(named []firstprocess.Node) []firstprocess.Node {
	named = append(named, pins(named, s.Root != nil)...)
	slices.SortStableFunc(named, func(a, b firstprocess.Node) int {
		return cmp.Or(cmp.Compare(strings.Count(a.Path, "/"), strings.Count(b.Path, "/")), cmp.Compare(rank(a), rank(b)))
	})
	return append(named, firstprocess.Node{Kind: firstprocess.Folder, Path: s.workDir()})
}

// writable lists the places that commands may change.
func (l layout) writable() (paths []string) {
	if l.image != nil {
		return []string{"/"}
	}
	for _, n := range l.named {
		if isWritable(n) {
			paths = append(paths, n.Path)
		}
	}
	return paths
}

func isWritable(n firstprocess.Node) bool { return n.Kind == firstprocess.Memory || n.Writable }

// rank orders the nodes at one path so that a read-only one ends up on top.
func rank(n firstprocess.Node) int {
	if isWritable(n) {
		return 0
	}
	return 1
}

// inputs returns the nodes for the Spec's mounts, files and copy of this binary.
func (s Spec) inputs() (nodes []firstprocess.Node, err error) {
	for _, m := range s.Mounts {
		source, err := hostPath(m.Source)
		if err != nil {
			return nil, fmt.Errorf("cannot show %q at %s: %w", m.Source, m.Target, err)
		}
		nodes = append(nodes, firstprocess.Node{Kind: firstprocess.Bind, Path: m.Target, Source: source, Writable: m.Writable})
	}
	for _, f := range s.Files {
		nodes = append(nodes, firstprocess.Node{Kind: firstprocess.File, Path: f.Path, Data: f.Data})
	}
	if s.Self {
		nodes = append(nodes, selfNode(), stateFolder)
	}
	for i, n := range nodes {
		if err := checkPath(n.Path); err != nil {
			return nil, err
		}
		nodes[i].Path = filepath.Clean(n.Path)
	}
	return nodes, nil
}

// masks returns a Mask node for every place at which one of the shown nodes would reveal a path in hide.
func masks(shown []firstprocess.Node, hide []string) (nodes []firstprocess.Node, err error) {
	for _, path := range hide {
		if path == "" {
			continue
		}
		hidden, err := files.Resolve(path)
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

// pins returns a Pin node for each writable folder above a read-only node. A pin makes the folder a mount point, which cannot
// be renamed. Otherwise a command could move the folder aside and put its own file at the read-only node's path.
func pins(nodes []firstprocess.Node, writableRoot bool) (pinned []firstprocess.Node) {
	writable := map[string]bool{"/": writableRoot} // for each mount point, whether commands can write there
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

// inWritable reports whether the innermost mount at or above path is writable.
func inWritable(writable map[string]bool, path string) bool {
	if is, mounted := writable[path]; mounted || path == "/" {
		return is
	}
	return inWritable(writable, filepath.Dir(path))
}
