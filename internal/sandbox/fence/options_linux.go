package fence

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// pinSize bounds a pinned folder in memory. bubblewrap cannot mount a folder
// of its own making on itself, so each is a tmpfs.
const pinSize = 256 << 20

// options turns a view into bubblewrap's options.
type options struct {
	launch *launch
	args   []string
	err    error
}

func (o *options) add(args ...string) { o.args = append(o.args, args...) }

func (o *options) build(e *entry) {
	if e.made {
		o.make(e.Node)
	}
	for _, name := range slices.Sorted(maps.Keys(e.children)) {
		o.build(e.children[name])
	}
	if e.Kind == firstprocess.Mask {
		o.add("--remount-ro", e.Path)
	}
}

func (o *options) make(n firstprocess.Node) {
	switch n.Kind {
	case firstprocess.Bind:
		if n.Writable {
			o.add("--bind", n.Source, n.Path)
		} else {
			o.add("--ro-bind", n.Source, n.Path)
		}
	case firstprocess.Folder:
		o.add("--perms", "0755", "--dir", n.Path)
	case firstprocess.Link:
		o.add("--symlink", n.Source, n.Path)
	case firstprocess.Text:
		o.add("--perms", "0644", "--file", o.data(n.Data), n.Path)
	case firstprocess.File:
		o.add("--perms", "0555", "--ro-bind-data", o.data(n.Data), n.Path)
	case firstprocess.Program:
		o.add("--perms", "0555", "--ro-bind-data", o.pass(os.Open(selfExe)), n.Path)
	case firstprocess.Memory:
		o.add("--size", fmt.Sprint(n.Size), "--tmpfs", n.Path)
	case firstprocess.Mask, firstprocess.Pin:
		o.add("--size", fmt.Sprint(pinSize), "--tmpfs", n.Path)
	default:
		o.err = errors.Join(o.err, fmt.Errorf("bubblewrap cannot make %s; use the native back end", n.Path))
	}
}

// data returns the descriptor from which bubblewrap can read content.
func (o *options) data(content []byte) string {
	fd, err := unix.MemfdCreate("data", unix.MFD_CLOEXEC)
	if err != nil {
		return o.pass(nil, err)
	}
	f := os.NewFile(uintptr(fd), "data")
	_, err = f.WriteAt(content, 0)
	return o.pass(f, err)
}

func (o *options) pass(f *os.File, err error) string {
	o.err = errors.Join(o.err, err)
	return fmt.Sprint(o.launch.give(f))
}
