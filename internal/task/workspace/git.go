package workspace

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/task/workspace/githead"
)

const gitName = ".git"

func (e Entry) isRepository() bool { return e.Kind == Dir && path.Base(string(e.Path)) == gitName }

// withHeads returns m with each .git folder, which m lists as empty, filled with a repository that has only the HEAD commit.
func withHeads(root *os.Root, m Manifest) (all Manifest, err error) {
	for _, e := range m {
		if !e.isRepository() {
			all = append(all, e)
			continue
		}
		files, err := repositoryFiles(root, e.Path)
		if err != nil {
			return nil, err
		}
		all = append(all, repositoryEntries(e.Path, files)...)
	}
	var size tally
	for _, e := range all {
		if err := size.add(e, e.Size); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// repositoryEntries returns the sorted manifest entries for a generated .git folder at dir, given its files.
func repositoryEntries(dir Text, files map[Text][]byte) (m Manifest) {
	folders := pathSet{parent(dir): true}
	for _, name := range githead.Folders {
		folders.add(dir + "/" + Text(name))
	}
	for name, data := range files {
		folders.add(parent(name))
		m = append(m, Entry{Path: name, Kind: File, Mode: 0o644, Size: int64(len(data)), SHA256: hexSum(data), Made: true})
	}
	delete(folders, parent(dir))
	for name := range folders {
		m = append(m, Entry{Path: name, Kind: Dir, Mode: 0o755, Made: true})
	}
	slices.SortFunc(m, func(a, b Entry) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return m
}

func hexSum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// repositoryFiles generates the files that replace those of the .git folder dir in a workspace.
func repositoryFiles(root *os.Root, dir Text) (map[Text][]byte, error) {
	head, err := readHead(root, dir)
	if err != nil {
		return nil, err
	}
	inside, err := head.Repository()
	files := map[Text][]byte{}
	for name, data := range inside {
		files[dir+"/"+Text(name)] = data
	}
	return files, err
}

func readHead(root *os.Root, dir Text) (*githead.Head, error) {
	head, err := githead.Read(func(name string) (*os.File, error) { return openPlain(root, path.Join(string(dir), name)) })
	if err != nil {
		return nil, fmt.Errorf("cannot cut %q down to its HEAD commit: %w; remove it, or put a full SHA-1 clone in its place", dir, err)
	}
	return head, nil
}

// openPlain opens a regular file or a folder, and refuses a path that goes through a link.
func openPlain(root *os.Root, name string) (*os.File, error) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fmt.Errorf("%q is not a folder", dir)
		}
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		return root.OpenFile(name, readFlags, 0)
	}
	return openRegular(root, name)
}

// A gitWriter generates the files of a copy's .git folders, which hold only the HEAD commit. It keeps one repository in memory.
type gitWriter struct {
	repositories map[Text]Text   // the .git folder that each generated file belongs to
	files        map[Text][]byte // the content of the current repository
}

func newGitWriter(m Manifest) *gitWriter {
	k := &gitWriter{repositories: map[Text]Text{}}
	var current Text
	for _, e := range m {
		if e.Made && e.isRepository() {
			current = e.Path
		} else if e.Made {
			k.repositories[e.Path] = current
		}
	}
	return k
}

func (k *gitWriter) writes(e Entry) bool { return k != nil && k.repositories[e.Path] != "" }

func (k *gitWriter) write(src, dst *os.Root, e Entry) (err error) {
	if k.files[e.Path] == nil {
		if k.files, err = repositoryFiles(src, k.repositories[e.Path]); err != nil {
			return err
		}
	}
	if hexSum(k.files[e.Path]) != e.SHA256 {
		return errChanged(k.repositories[e.Path])
	}
	return WriteFile(dst, string(e.Path), bytes.NewReader(k.files[e.Path]))
}

// refuseBare fails if m contains a bare Git repository. Cutting that down to HEAD would break a task, which would need the history.
func refuseBare(m Manifest) error {
	kinds := pathKinds{}
	for _, e := range m {
		kinds[e.Path] = e.Kind
	}
	for _, e := range m {
		has := func(name string) bool { return kinds[Text(path.Join(path.Dir(string(e.Path)), name))] != "" }
		if path.Base(string(e.Path)) == "HEAD" && e.Kind != Dir && has("objects") && (has("refs") || has("packed-refs") || has("config")) {
			return fmt.Errorf("%q is a bare Git repository, whose history could hold the answer; remove it, or put a clone in its place", parent(e.Path))
		}
	}
	return nil
}
