package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// maxNamed is how many paths of each sort an error names.
const maxNamed = 10

// Verify checks that dir holds the tree m and nothing else: the same names,
// kinds, modes, link targets and SHA-256 sums. It reads each file once.
func Verify(ctx context.Context, dir string, m Manifest) error {
	at, err := openCursor(ctx, dir)
	if err != nil {
		return fmt.Errorf("checking the workspace: %w", err)
	}
	t := &tree{cursor: at}
	defer t.close()
	var found differences
	if err = t.list("."); err == nil {
		found, err = t.compare(m)
	}
	if err != nil {
		return fmt.Errorf("checking the workspace: %w", err)
	}
	return found.err()
}

type differences struct{ extra, missing, changed []Text }

func (t *tree) compare(m Manifest) (d differences, err error) {
	wanted := make(map[Text]Entry, len(m))
	for _, e := range m {
		wanted[e.Path] = e.asCopied().Entry
	}
	for _, name := range t.special {
		t.nodes = append(t.nodes, &node{Change: Change{Entry: Entry{Path: name}}})
	}
	for _, n := range t.nodes {
		want, listed := wanted[n.Path]
		delete(wanted, n.Path)
		if n.Kind == File && want.Kind == File && n.Size == want.Size {
			if err := t.read(n, io.Discard); err != nil {
				return d, err
			}
		}
		if !listed {
			d.extra = append(d.extra, n.Path)
		} else if n.Entry != want {
			d.changed = append(d.changed, n.Path)
		}
	}
	d.missing = slices.Collect(maps.Keys(wanted))
	return d, nil
}

func (d differences) err() error {
	parts := slices.Concat(named("extra", d.extra), named("missing", d.missing), named("changed", d.changed))
	if len(parts) == 0 {
		return nil
	}
	return fmt.Errorf("the workspace differs from the task's files (%s); stop whatever else writes to it, and run again", strings.Join(parts, "; "))
}

func named(sort string, paths []Text) []string {
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	var quoted []string
	for _, p := range paths[:min(len(paths), maxNamed)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", p))
	}
	text := sort + ": " + strings.Join(quoted, ", ")
	if more := len(paths) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return []string{text}
}
