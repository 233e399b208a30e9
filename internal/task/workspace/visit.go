package workspace

import (
	"bytes"
	"context"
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
	files, err := openCursor(context.Background(), src)
	if err != nil {
		return err
	}
	defer files.close()
	for _, e := range m {
		if e.Kind != File || e.Made {
			continue
		}
		if err := visit(string(e.Path), e.Size, func() ([]byte, error) { return readAll(files, e) }); err != nil {
			return err
		}
	}
	return nil
}

func readAll(files *cursor, e Entry) ([]byte, error) {
	var b bytes.Buffer
	err := copyChecked(files, e, &b)
	return b.Bytes(), err
}

// EachCommitted visits the files that HEAD holds in each repository of the tree m.
func EachCommitted(src string, m Manifest, visit Visit) error {
	for _, e := range m {
		if e.Made && e.isRepository() {
			if err := visitHead(src, e.Path, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func visitHead(src string, dir Text, visit Visit) error {
	root, err := os.OpenRoot(src)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	head, err := readHead(root, dir)
	if err != nil {
		return err
	}
	for _, f := range head.Files {
		if err := visit(path.Join(string(parent(dir)), f.Path), int64(len(f.Data)), func() ([]byte, error) { return f.Data, nil }); err != nil {
			return err
		}
	}
	return nil
}
