package workspace

import (
	"errors"
	"fmt"
)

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

	// leastBytes is what a fence's limit on disk charges for even an empty file.
	leastBytes = 4096
)

// roomFor returns how much disk a tree may take and still be captured. A fence can overshoot its limit before it is
// closed, and the work so far is then graded.
func roomFor(diskBytes int64) int64 { return 2 * min(max(diskBytes, 1<<30), maxBytes/2) }

// Largest returns the bytes and the entries of the largest change set that is stored under this limit on disk.
func Largest(diskBytes int64) (bytes int64, entries int) {
	room := roomFor(diskBytes)
	return room + maxPlainHoles + maxIndex, int(min(room/leastBytes, maxEntries)) + 3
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
	room           int64 // 0 for maxBytes
	entries, names int
	bytes          int64
}

// add counts an entry whose content takes this many bytes.
func (t *tally) add(e Entry, bytes int64) error {
	room := t.room
	if room == 0 {
		room = maxBytes
	}
	bytes = max(bytes, leastBytes)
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
