package workspace

import (
	"errors"
	"fmt"
	"strings"
)

// check holds c to the limits, and to the rule that makes Apply safe: every
// path lies in a folder that c itself lists earlier, and so never behind a link.
func (c Changes) check() error {
	if len(c.Final) > maxFinal {
		return errFinalTooLong
	}
	if max(len(c.Deleted), len(c.Skipped)) > maxEntries {
		return errTooManyEntries
	}
	seen := make(layout, len(c.Entries))
	var size tally
	for _, e := range c.Entries {
		if err := c.checkEntry(e, seen); err != nil {
			return fmt.Errorf("%.200q: %w", e.Path, err)
		}
		if e.Path == "." {
			continue
		}
		if err := size.add(e.Entry, e.asStored().Size); err != nil {
			return err
		}
	}
	for _, name := range c.Deleted {
		err := c.suits(Change{Entry: Entry{Path: name}})
		if err == nil {
			err = seen.admits(name)
		}
		if err != nil {
			return fmt.Errorf("deleted %.200q: %w", name, err)
		}
	}
	return nil
}

func (c Changes) checkEntry(e Change, seen layout) error {
	if err := c.suits(e); err != nil {
		return err
	}
	if err := seen.add(e); err != nil {
		return err
	}
	return e.checkStorage()
}

// suits holds e to the rules in which layers and workspaces differ.
func (c Changes) suits(e Change) error {
	allowed := modeBits
	if c.Layer {
		allowed |= setUID | setGID
	}
	switch {
	case e.Mode&^allowed != 0:
		return fmt.Errorf("mode %04o is not allowed", e.Mode)
	case e.Opaque && (!c.Layer || e.Kind != Dir || e.Path == "."):
		return errors.New("only a folder inside a layer can be opaque")
	case c.Layer && e.Kept:
		return errors.New("a layer has no base to keep a file from")
	case c.Layer && reserved(e.Path, e.Kind == Dir):
		return errors.New("the path belongs to the fence or the oracle")
	}
	return nil
}

// A layout is the entries seen so far.
type layout map[Text]Kind

func (l layout) add(e Change) error {
	if isRoot := e.Path == "." && e.Kind == Dir && len(l) == 0; !isRoot {
		if err := l.admits(e.Path); err != nil {
			return err
		}
	}
	switch {
	case e.Kind != File && e.Kind != Dir && e.Kind != Link && e.Kind != HardLink:
		return fmt.Errorf("unknown kind %.20q", e.Kind)
	case e.Size < 0:
		return errors.New("negative size")
	case e.Kept && e.Kind != File:
		return errors.New("only a file can be kept")
	case e.Kind == HardLink && l[e.Target] != File:
		return errors.New("hard link to something that is not a listed file")
	}
	l[e.Path] = e.Kind
	return nil
}

func (l layout) admits(name Text) error {
	switch {
	case !cleanPath(string(name)):
		return errors.New("not a plain path inside the workspace")
	case l[name] != "":
		return errors.New("listed twice")
	case l[parent(name)] != Dir:
		return errors.New("not in a listed folder")
	}
	return nil
}

// cleanPath is fs.ValidPath without the root, and without its demand for UTF-8.
func cleanPath(name string) bool {
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return false
		}
	}
	return true
}

// parent is path.Dir for a path that is clean already.
func parent(name Text) Text {
	if slash := strings.LastIndexByte(string(name), '/'); slash >= 0 {
		return name[:slash]
	}
	return "."
}
