package fence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// memoryFolders are writable and live in memory. Unsized, each could take half
// of the machine's.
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
	base  []firstprocess.Node // the system's part, and the masks over it
	named []firstprocess.Node // what the Spec adds, outermost first
	image *firstprocess.Image // what they are built on, if anything
	ids   firstprocess.IDs    // the commands', inside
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
	// Other fences' workspaces lie in the temporary folder.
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

// arrange adds the pins and the working folder, and puts all in order.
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
