package workspace

import (
	"errors"
	"fmt"
	"strings"
)

// ErrTooLarge matches every error for a tree or final text that passes a limit.
// From Capture it is the agent's doing, and scores 0.
var ErrTooLarge = errors.New("workspace too large")

const (
	maxBytes   = 1 << 30 // apparent, so that a sparse file counts in full
	maxEntries = 100_000
	maxDepth   = 64
	maxPath    = 2048     // half of Linux's limit: the rest is for the run folder's own path
	maxNames   = 16 << 20 // all paths and link targets
	maxFinal   = 8 << 20
	maxIndex   = 128 << 20 // changes.json
)

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrTooLarge, fmt.Sprintf(format, args...))
}

// A tally holds a tree to the limits, one entry at a time.
type tally struct {
	entries, names int
	bytes          int64
}

func (t *tally) add(e Entry) error {
	t.entries++
	t.names += len(e.Path) + len(e.Target)
	switch {
	case t.entries > maxEntries:
		return errTooManyEntries
	case t.names > maxNames:
		return tooLarge("paths and link targets take more than %d MiB", maxNames>>20)
	case len(e.Path) > maxPath:
		return tooLarge("the path %.60q... is longer than %d bytes", e.Path, maxPath)
	case strings.Count(string(e.Path), "/") >= maxDepth:
		return tooLarge("the path %.60q... is more than %d levels deep", e.Path, maxDepth)
	case e.Size > maxBytes-t.bytes: // a sum could overflow
		return tooLarge("with %.200q the files take more than %d GiB", e.Path, maxBytes>>30)
	}
	t.bytes += e.Size
	return nil
}

var errTooManyEntries = tooLarge("more than %d files, folders and links", maxEntries)
