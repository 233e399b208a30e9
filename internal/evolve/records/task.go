package records

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/fileattr"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// maxFileBytes is the longest file that is copied or compared.
const maxFileBytes = 1 << 20

// A Task is a training task as its agent finds it. It has no way to the task's tests, solution or build context.
type Task struct {
	Name         string
	instructions []string
	workdir      string
	// root is nil if something runs before the agent, which may remove files. None can be shown then.
	root *rootfs.RootFS
	// public holds the paths in a workspace that an agent gets. It is nil for an image.
	public map[string]bool
	// uids holds each user other than root that the agent runs as.
	uids []int
}

// NewTask returns the public side of t. root is its agent's file system, which must stay readable.
func NewTask(t *task.Task, root *rootfs.RootFS) *Task {
	p := &Task{Name: t.Name, workdir: root.Workdir, root: root}
	for _, step := range t.Steps {
		p.instructions = append(p.instructions, step.Instruction)
		if user, _ := root.User(step.AgentUser); user != nil && user.UID != 0 { // The preflight has refused an unknown user.
			p.uids = append(p.uids, user.UID)
		}
	}
	first := t.Steps[0]
	if first.Files != "" || first.Health != nil || first.EnvironmentHealth != nil || root.Service != nil || root.StartsSomething() {
		p.root = nil
	}
	if root.Image == nil {
		p.public = map[string]bool{}
		for _, e := range root.Manifest {
			p.public[path.Join(root.Workdir, string(e.Path))] = !e.Made
		}
	}
	return p
}

// mayRead reports whether the agent can surely read a file, or list and enter a folder. It does not work out groups and ACLs, and
// says no where those could matter.
func (t *Task) mayRead(mode fs.FileMode, attrs fileattr.Attrs) bool {
	need := fs.FileMode(0o4)
	if mode.IsDir() {
		need = 0o5
	}
	for _, uid := range t.uids {
		granted := mode >> 6
		if attrs.UID != uid {
			granted = mode & (mode >> 3)
		}
		if granted&need != need || attrs.UID != uid && len(attrs.Xattrs) > 0 {
			return false
		}
	}
	return true
}

// find returns the file at an absolute path as the agent starts with it, or the zero File if the agent cannot read one there.
// It follows no link.
func (t *Task) find(name string) rootfs.File {
	if t.root == nil || t.public != nil && name != t.workdir && !t.public[name] {
		return rootfs.File{}
	}
	f := t.root.Root()
	for part := range strings.FieldsFuncSeq(path.Clean(name), func(r rune) bool { return r == '/' }) {
		if f = f.Child(part); !t.mayRead(f.Mode, f.Attrs) {
			return rootfs.File{}
		}
	}
	return f
}

// readText returns the content of a regular file, and false if that is too long or not text.
func readText(f rootfs.File) ([]byte, bool) {
	if f.Size > maxFileBytes {
		return nil, false
	}
	file, err := f.Open()
	if err != nil {
		return nil, false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return data, err == nil && isText(data)
}

// isText goes by the start of the data, and allows for a few bytes in another encoding than UTF-8.
func isText(data []byte) bool {
	head := data[:min(len(data), 8000)]
	return bytes.IndexByte(head, 0) < 0 && len(bytes.ToValidUTF8(head, nil)) >= len(head)*3/4-utf8.UTFMax
}

// isClutter reports whether a path is in a folder that tools fill, and that says nothing of the work.
func isClutter(name workspace.Text) bool {
	for part := range strings.SplitSeq(string(name), "/") {
		if part == ".git" || part == "__pycache__" || part == ".pytest_cache" || part == "node_modules" {
			return true
		}
	}
	return false
}
