package workspace

import (
	"bytes"
	"fmt"
	"os"
	"path"
)

// Visit is given a file's path, and a way to read it.
type Visit func(name string, size int64, read func() ([]byte, error)) error

// EachFile visits the files of the tree m in src. Reading fails if one no longer matches m.
func EachFile(src string, m Manifest, visit Visit) error {
	if len(m) == 0 {
		return nil
	}
	root, err := os.OpenRoot(src)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, e := range m {
		if e.Kind != File || e.Made {
			continue
		}
		if err := visit(string(e.Path), e.Size, func() ([]byte, error) { return readAll(root, e) }); err != nil {
			return err
		}
	}
	return nil
}

func readAll(root *os.Root, e Entry) ([]byte, error) {
	var b bytes.Buffer
	sum, err := readFile(root, e, &b)
	if err == nil && sum != e.SHA256 {
		err = errChanged(e.Path)
	}
	return b.Bytes(), err
}

// refuseBare finds a repository that is not named .git. What a task does with one needs its history.
func refuseBare(m Manifest) error {
	kinds := layout{}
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
