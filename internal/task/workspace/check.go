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
	seen := make(pathKinds, len(c.Entries))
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
		err := c.checkLayerRules(Change{Entry: Entry{Path: name}})
		if err == nil {
			err = seen.checkPath(name)
		}
		if err != nil {
			return fmt.Errorf("deleted %.200q: %w", name, err)
		}
	}
	return nil
}

func (c Changes) checkEntry(e Change, seen pathKinds) error {
	if err := c.checkLayerRules(e); err != nil {
		return err
	}
	if err := seen.add(e); err != nil {
		return err
	}
	return e.checkStorage()
}

// checkLayerRules holds e to the rules in which layers and workspaces differ.
func (c Changes) checkLayerRules(e Change) error {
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

// A pathKinds is the entries seen so far.
type pathKinds map[Text]Kind

func (l pathKinds) add(e Change) error {
	if isRoot := e.Path == "." && e.Kind == Dir && len(l) == 0; !isRoot {
		if err := l.checkPath(e.Path); err != nil {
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

func (l pathKinds) checkPath(name Text) error {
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

// ErrTooLarge matches every error for a tree or final text that passes a limit.
// From Capture it is the agent's doing, and scores 0.
var ErrTooLarge = errors.New("workspace too large")

// These bound our own memory and disk. A workspace meets its fence's limit on disk long before them.
const (
	maxBytes   = 1 << 40
	maxEntries = 1 << 22
	maxNames   = 512 << 20 // all paths and link targets
	maxFinal   = 8 << 20
	maxIndex   = 1536 << 20 // changes.json

	// maxPath is four times what Linux lets a program name. An agent's entry with a longer path is left out: the index
	// spells out each path, so a runaway nest of folders would fill it with the square of its depth.
	maxPath = 16 << 10

	// blockSize is what a fence's limit on disk charges for even an empty file.
	blockSize = 4096
)

// captureLimit returns how much disk a tree may take and still be captured. A fence can overshoot its limit before it is
// closed, and the work so far is then graded.
func captureLimit(diskBytes int64) int64 { return 2 * min(max(diskBytes, 1<<30), maxBytes/2) }

// Largest returns the bytes and the entries of the largest change set that is stored under this limit on disk.
func Largest(diskBytes int64) (bytes int64, entries int) {
	room := captureLimit(diskBytes)
	return room + maxPlainHoles + maxIndex, int(min(room/blockSize, maxEntries)) + 3
}

var (
	errTooManyEntries = tooLarge("more than %d files, folders and links", maxEntries)
	errIndexTooLarge  = tooLarge("the list of changes takes more than %d MiB", maxIndex>>20)
	errFinalTooLong   = tooLarge("the final text is longer than %d MiB", maxFinal>>20)
)

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrTooLarge, fmt.Sprintf(format, args...))
}

// A tally holds a tree to the limits, one entry at a time.
type tally struct {
	limit          int64 // 0 for maxBytes
	entries, names int
	bytes          int64
}

// add counts an entry whose content takes this many bytes.
func (t *tally) add(e Entry, bytes int64) error {
	room := t.limit
	if room == 0 {
		room = maxBytes
	}
	bytes = max(bytes, blockSize)
	t.entries++
	t.names += len(e.Path) + len(e.Target)
	switch {
	case t.entries > maxEntries:
		return errTooManyEntries
	case t.names > maxNames:
		return tooLarge("paths and link targets take more than %d MiB", maxNames>>20)
	case bytes > room-t.bytes: // a sum could overflow
		return tooLarge("with %.200q the files take more than %d GiB", e.Path, room>>30)
	}
	t.bytes += bytes
	return nil
}
