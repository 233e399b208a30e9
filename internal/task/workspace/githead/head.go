// Package githead reads the HEAD commit of a Git repository, and makes a repository that holds nothing else.
// It runs no program and reads none of the repository's settings, either of which would let a task run code.
package githead

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	maxBytes   = 512 << 20 // the total size of HEAD's objects, which are all kept in memory
	maxEntries = 100_000
	maxPath    = 2048
)

var errTooLarge = fmt.Errorf("HEAD holds more than %d MiB, %d files or a path of %d bytes", maxBytes>>20, maxEntries, maxPath)

// Open opens a regular file, or a folder, of a .git folder. It must follow no link.
type Open func(name string) (*os.File, error)

// A Head is a commit with its trees and files.
type Head struct {
	Files []File

	branch  string        // such as refs/heads/main; "" if HEAD is detached
	commit  plumbing.Hash // zero if the branch has no commit yet
	shallow bool          // the commit has parents
	objects map[plumbing.Hash]object

	bytes, entries int
}

// A File is a file, link or submodule of the commit.
type File struct {
	Path string
	Data []byte

	mode filemode.FileMode
	id   plumbing.Hash
}

type object struct {
	kind plumbing.ObjectType
	data []byte
}

// Read reads the commit that HEAD names, with all its trees and files, and checks each object against its ID.
func Read(open Open) (*Head, error) {
	h := &Head{objects: map[plumbing.Hash]object{}}
	var err error
	if h.branch, h.commit, err = readHead(open); err != nil || h.commit.IsZero() {
		return h, err
	}
	s := &store{open: open}
	defer s.close()
	if err := s.openPacks(); err != nil {
		return nil, err
	}
	commit, err := h.add(s, h.commit, plumbing.CommitObject)
	if err != nil {
		return nil, err
	}
	first, rest, _ := strings.Cut(string(commit), "\n")
	tree, err := parseID(strings.TrimPrefix(first, "tree "))
	if err != nil {
		return nil, err
	}
	h.shallow = strings.HasPrefix(rest, "parent ")
	return h, h.addTree(s, tree, "")
}

func (h *Head) add(s *store, id plumbing.Hash, kind plumbing.ObjectType) ([]byte, error) {
	o, known := h.objects[id]
	if !known {
		var err error
		if o, err = s.find(id, 0); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the object %s is missing, as in a partial or shared clone", id)
		} else if err != nil {
			return nil, fmt.Errorf("the object %s: %w", id, err)
		}
	}
	if o.kind != kind || !known && plumbing.ComputeHash(kind, o.data) != id {
		return nil, fmt.Errorf("the object %s is damaged", id)
	}
	// Count an object each time that it is used: a few small trees that refer to one another can expand to billions of files.
	h.bytes += len(o.data)
	h.entries++
	if h.bytes > maxBytes || h.entries > maxEntries {
		return nil, errTooLarge
	}
	h.objects[id] = o
	return o.data, nil
}

func (h *Head) addTree(s *store, id plumbing.Hash, prefix string) error {
	data, err := h.add(s, id, plumbing.TreeObject)
	if err != nil {
		return err
	}
	for len(data) > 0 {
		var f File
		if f, data, err = cutEntry(data); err != nil {
			return err
		}
		f.Path = prefix + f.Path
		if err := h.addEntry(s, f); err != nil {
			return err
		}
	}
	return nil
}

func (h *Head) addEntry(s *store, f File) (err error) {
	switch {
	case len(f.Path) > maxPath || len(h.Files) >= maxEntries:
		return errTooLarge
	case f.mode == filemode.Dir:
		return h.addTree(s, f.id, f.Path+"/")
	case f.mode != filemode.Submodule: // a submodule's commit is in another repository
		f.Data, err = h.add(s, f.id, plumbing.BlobObject)
	}
	h.Files = append(h.Files, f)
	return err
}

// cutEntry parses the first entry of a tree object, which has the form "MODE NAME\x00ID", and returns the bytes after it.
func cutEntry(tree []byte) (f File, rest []byte, err error) {
	text, rest, _ := bytes.Cut(tree, []byte{0})
	digits, name, _ := strings.Cut(string(text), " ")
	mode, err := strconv.ParseUint(digits, 8, 32)
	unsafe := name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "/")
	if err != nil || unsafe || len(rest) < len(f.id) {
		return f, nil, fmt.Errorf("a tree has the bad entry %.60q", text)
	}
	f.Path, f.mode = name, filemode.FileMode(mode)
	if f.mode == filemode.Deprecated {
		f.mode = filemode.Regular
	}
	return f, rest[copy(f.id[:], rest):], nil
}

const maxRefs = 64 << 20

func readHead(open Open) (branch string, commit plumbing.Hash, err error) {
	text, err := readText(open, "HEAD")
	if err != nil {
		return "", commit, err
	}
	if name, symbolic := strings.CutPrefix(text, "ref:"); symbolic {
		branch = strings.TrimSpace(name)
		if branch == "refs/heads/.invalid" {
			return "", commit, errors.New("its refs are in the reftable format")
		}
		if !strings.HasPrefix(branch, "refs/heads/") || plumbing.ReferenceName(branch).Validate() != nil {
			return "", commit, fmt.Errorf("HEAD names %.80q, which is not a branch", branch)
		}
		if text, err = readRef(open, branch); err != nil || text == "" {
			return branch, commit, err
		}
	}
	commit, err = parseID(text)
	return branch, commit, err
}

// readRef returns the commit ID of a branch, from its own file or from packed-refs. It returns "" if the branch has no commit yet.
func readRef(open Open, name string) (string, error) {
	text, err := readText(open, name)
	if err == nil && text == "" {
		return "", fmt.Errorf("%.80q is empty", name)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	packed, err := readText(open, "packed-refs")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for line := range strings.Lines(packed) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); ref == name {
			return id, nil
		}
	}
	return "", nil
}

func readText(open Open, name string) (string, error) {
	f, err := open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxRefs+1))
	if len(data) > maxRefs {
		return "", fmt.Errorf("%.80q is larger than %d MiB", name, maxRefs>>20)
	}
	return strings.TrimSpace(string(data)), err
}

func parseID(text string) (plumbing.Hash, error) {
	if !plumbing.IsHash(text) {
		return plumbing.ZeroHash, fmt.Errorf("%.80q is not a SHA-1 object ID", text)
	}
	return plumbing.NewHash(text), nil
}
