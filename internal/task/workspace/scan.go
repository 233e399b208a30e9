package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// Scan lists the tree that Copy would make of dir; "" is the empty tree. Links are not followed. A pipe, socket or device is an error.
func Scan(dir string) (Manifest, error) { return scan(dir, false) }

// ScanPublic is like Scan, for files that an agent will see. Each .git folder is listed as a repository that has only its HEAD
// commit, and a bare repository is an error.
func ScanPublic(dir string) (Manifest, error) { return scan(dir, true) }

func scan(dir string, public bool) (Manifest, error) {
	if dir == "" {
		return nil, nil
	}
	at, err := openCursor(context.Background(), dir)
	if err != nil {
		return nil, err
	}
	t := &tree{cursor: at, skipGit: public}
	defer t.close()
	m, err := t.manifest()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Clean(dir), err)
	}
	return m, nil
}

func (t *tree) manifest() (Manifest, error) {
	if err := t.list("."); err != nil {
		return nil, err
	}
	if len(t.skipped) > 0 {
		return nil, fmt.Errorf("%q is a pipe, socket or device; remove it", t.skipped[0])
	}
	var m Manifest
	for _, n := range t.nodes {
		if n.Kind == File {
			if err := t.hash(n); err != nil {
				return nil, err
			}
		}
		m = append(m, n.asCopied().Entry)
	}
	if !t.skipGit {
		return m, nil
	}
	if err := refuseBare(m); err != nil {
		return nil, err
	}
	return withHeads(t.top, m)
}

// Verify checks that dir holds exactly the tree m: the same names, kinds, modes, link targets and SHA-256 sums. It reads each file
// once.
func Verify(ctx context.Context, dir string, m Manifest) error {
	differences, err := compare(ctx, dir, m)
	if err != nil {
		return fmt.Errorf("checking the workspace: %w", err)
	}
	if len(differences) > 0 {
		return fmt.Errorf("the workspace differs from the task's files (%s); stop whatever else writes to it, and run again",
			strings.Join(differences, "; "))
	}
	return nil
}

// compare describes how dir differs from the tree m, in one phrase each for extra, missing and changed paths.
func compare(ctx context.Context, dir string, m Manifest) ([]string, error) {
	at, err := openCursor(ctx, dir)
	if err != nil {
		return nil, err
	}
	t := &tree{cursor: at}
	defer t.close()
	if err := t.list("."); err != nil {
		return nil, err
	}
	wanted := make(map[Text]Entry, len(m))
	for _, e := range m {
		wanted[e.Path] = e.asCopied().Entry
	}
	for _, name := range t.skipped {
		t.nodes = append(t.nodes, &node{Change: Change{Entry: Entry{Path: name}}})
	}
	var extra, changed []Text
	for _, n := range t.nodes {
		want, listed := wanted[n.Path]
		delete(wanted, n.Path)
		if n.Kind == File && want.Kind == File && n.Size == want.Size {
			if err := t.hash(n); err != nil {
				return nil, err
			}
		}
		if !listed {
			extra = append(extra, n.Path)
		} else if n.Entry != want {
			changed = append(changed, n.Path)
		}
	}
	missing := slices.Collect(maps.Keys(wanted))
	return slices.Concat(listPaths("extra", extra), listPaths("missing", missing), listPaths("changed", changed)), nil
}

func listPaths(label string, paths []Text) []string {
	const maxNamed = 10
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	var quoted []string
	for _, p := range paths[:min(len(paths), maxNamed)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", p))
	}
	text := label + ": " + strings.Join(quoted, ", ")
	if more := len(paths) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return []string{text}
}

// Visit is called with a file's path, its size, and a function that reads its content.
type Visit func(name string, size int64, read func() ([]byte, error)) error

// EachFile visits the files of the tree m in src, except those in a generated .git folder. Reading fails if a file no longer matches m.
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
		read := func() ([]byte, error) {
			var b bytes.Buffer
			err := copyChecked(files, e, &b)
			return b.Bytes(), err
		}
		if err := visit(string(e.Path), e.Size, read); err != nil {
			return err
		}
	}
	return nil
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
		name := path.Join(string(parent(dir)), f.Path)
		if err := visit(name, int64(len(f.Data)), func() ([]byte, error) { return f.Data, nil }); err != nil {
			return err
		}
	}
	return nil
}

// SecretsNotInTask returns the secrets that appear nowhere in dir, a fresh Copy of base. A secret that does appear there is part of
// the task's own data, and must not be masked.
func SecretsNotInTask(ctx context.Context, dir string, base Manifest, secrets secret.Set) (secret.Set, error) {
	files, err := openCursor(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer files.close()
	finder := secrets.Writer(io.Discard)
	for _, e := range base {
		_, _ = io.WriteString(finder, "\x00"+e.names()+"\x00") // Discard never fails
		if e.Kind == File {
			if _, err := readFile(files, e, finder); err != nil {
				return nil, err
			}
		}
	}
	_ = finder.Close()
	return slices.DeleteFunc(slices.Clone(secrets), finder.Found), nil
}

func (e Entry) names() string { return string(e.Path + "\x00" + e.Target) }

// namesSecret reports whether e's path or link target contains a secret.
func (t *tree) namesSecret(e Entry) bool { return t.secrets.Text(e.names()) != e.names() }
