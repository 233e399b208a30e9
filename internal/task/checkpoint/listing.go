package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/fileattr"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A listing says how a fence's files differ from those of a fresh one.
type listing struct {
	// Image says that Files is an overlay's upper layer, and not a workspace.
	Image bool   `json:"image,omitempty"`
	Files *entry `json:"files"`
	// Memory has the folders in memory, by their paths inside the fence.
	Memory map[string]*entry `json:"memory,omitempty"`
}

type kind string

const (
	regular  kind = "file"
	folder   kind = "folder"
	symlink  kind = "link"
	fifo     kind = "fifo"
	socket   kind = "socket"
	whiteout kind = "whiteout" // overlay's mark of a deletion
)

// An entry is a file that is new or has changed, or a folder that leads to one.
type entry struct {
	Name workspace.Text `json:"name"`
	Kind kind           `json:"kind"`
	Mode uint32         `json:"mode"` // as chmod takes it
	// Accessed and Modified are seconds and nanoseconds since 1970. Nanoseconds alone would not span the years that a file may have.
	Accessed [2]int64 `json:"accessed"`
	Modified [2]int64 `json:"modified"`
	fileattr.Attrs
	// Inode is not 0 if the file has several names. All of them have the same number, which is not the kernel's.
	Inode  int            `json:"inode,omitempty"`
	Target workspace.Text `json:"target,omitempty"`

	// Content names the stored file that holds the bytes of a regular file's Extents. The rest of its Size is holes.
	Size    int64              `json:"size,omitempty"`
	Extents []workspace.Extent `json:"extents,omitempty"`
	Content string             `json:"content,omitempty"`

	// Entries are in the order in which the folder listed them.
	Entries []*entry `json:"entries,omitempty"`
	// Kept says that a folder still holds something that a fresh fence has, and has lost only Deleted. Any other holds only Entries.
	Kept    bool             `json:"kept,omitempty"`
	Deleted []workspace.Text `json:"deleted,omitempty"`
	// Opaque says that a folder of an upper layer hides the image's folder of the same name.
	Opaque bool `json:"opaque,omitempty"`
}

func (e *entry) dataBytes() (bytes int64) {
	for _, x := range e.Extents {
		bytes += x.Size
	}
	return bytes
}

// each calls visit with e and every entry below it.
func (e *entry) each(visit func(*entry)) {
	visit(e)
	for _, below := range e.Entries {
		below.each(visit)
	}
}

func (l listing) tops() []*entry { return append(slices.Collect(maps.Values(l.Memory)), l.Files) }

// contents returns the size of each stored file that the listing names.
func (l listing) contents() map[string]int64 {
	sizes := map[string]int64{}
	for _, top := range l.tops() {
		top.each(func(e *entry) {
			if e.Content != "" {
				sizes[e.Content] = e.dataBytes()
			}
		})
	}
	return sizes
}

// check makes sure that restoring the listing writes only below the folders that it is given, and no more than [maxRestored] bytes,
// whoever made it.
func (l listing) check() error {
	var bytes int64
	for _, top := range l.tops() {
		if top == nil || top.Name != "." || top.Kind != folder || !top.Kept {
			return errors.New("its listing does not start with a folder")
		}
		if err := top.check(0); err != nil {
			return err
		}
		bytes += top.diskBytes()
	}
	if bytes > maxRestored {
		return fmt.Errorf("its files take more than %d MiB", maxRestored>>20)
	}
	return nil
}

// block is the least room that any data takes on a disk.
const block = 4096

// diskBytes returns the room that the data at and below e takes once it is restored.
func (e *entry) diskBytes() (bytes int64) {
	inodes := map[int]int64{} // the most for any name of each file, since the first to be restored decides
	e.each(func(e *entry) {
		var own int64
		for _, x := range e.Extents {
			own += (x.Size + block - 1) / block * block
		}
		if e.Inode != 0 {
			before := inodes[e.Inode]
			inodes[e.Inode] = max(before, own)
			own = max(own-before, 0)
		}
		bytes += own
	})
	return bytes
}

func (e *entry) check(depth int) error {
	switch {
	case depth > maxDepth+1:
		return errTooDeep
	case !slices.Contains([]kind{regular, folder, symlink, fifo, socket, whiteout}, e.Kind):
		return fmt.Errorf("%.200q is of the unknown kind %.20q", e.Name, e.Kind)
	case e.Kind == folder && e.Inode != 0, e.Kind != folder && (e.Kept || e.Opaque || len(e.Entries)+len(e.Deleted) > 0):
		return fmt.Errorf("%.200q is listed both as a folder and as a file", e.Name)
	}
	if err := e.Check(); err != nil {
		return err
	}
	var end int64
	for _, x := range e.Extents {
		if x.Offset < end || x.Offset > e.Size || x.Size <= 0 || x.Size > min(e.Size-x.Offset, maxStored) {
			return fmt.Errorf("the extents of %.200q are out of order, or outside the file", e.Name)
		}
		end = x.Offset + x.Size
	}
	names := slices.Clone(e.Deleted)
	for _, below := range e.Entries {
		if below == nil {
			return errors.New("its listing has an empty entry")
		}
		if err := below.check(depth + 1); err != nil {
			return err
		}
		names = append(names, below.Name)
	}
	slices.Sort(names)
	for i, name := range names {
		// A second entry of one name could put a symbolic link on the path of a hard link.
		if name == "" || name == "." || name == ".." || strings.ContainsAny(string(name), "/\x00") || i > 0 && name == names[i-1] {
			return fmt.Errorf("%.200q is not a plain name, or is listed twice", name)
		}
	}
	return nil
}

var errTooDeep = fmt.Errorf("a path has more than %d folders or %d bytes", maxDepth, maxPath)
