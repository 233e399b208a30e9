package workspace

import "io"

// diff compares the listed tree with a copy of base. Every file that has its old size is read: an
// agent can set any time, so an unchanged one proves nothing.
func (t *tree) diff(top *node, base Manifest) (Changes, error) {
	before := make(map[Text]Change, len(base))
	for _, e := range base {
		before[e.Path] = e.asCopied()
	}
	c := Changes{Entries: []Change{top.Change}, Skipped: t.special}
	now, wanted := layout{".": Dir}, pathSet{}
	for _, n := range t.nodes {
		old := before[n.Path]
		if n.Kind == File && old.Kind == File && n.Size == old.Size {
			if err := t.read(n, io.Discard); err != nil {
				return Changes{}, err
			}
			n.Kept = n.SHA256 == old.SHA256
		}
		now[n.Path] = n.Kind
		if n.Entry != old.Entry || n.ModTime != old.ModTime {
			wanted.add(n.Path)
		}
		if n.Kind == HardLink {
			wanted.add(n.Target)
		}
	}
	for _, e := range base {
		if now[e.Path] == "" && now[parent(e.Path)] == Dir {
			c.Deleted = append(c.Deleted, e.Path)
			wanted.add(parent(e.Path))
		}
	}
	for _, n := range t.nodes {
		if wanted[n.Path] {
			c.Entries = append(c.Entries, n.Change)
		}
	}
	return c, nil
}

// A pathSet holds paths and all the folders that lead to them.
type pathSet map[Text]bool

func (s pathSet) add(name Text) {
	for ; !s[name]; name = parent(name) { // ends at ".", its own parent
		s[name] = true
	}
}
