package branch

import (
	"fmt"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// ErrMissed is the [ErrLost] of an episode in which a command that ran again gave another result, and may give the recorded one if the
// episode starts again from the same checkpoint.
var ErrMissed = fmt.Errorf("%w: a command gave another result", ErrLost)

// maxMisses bounds how often one branch starts again. A toss of a coin then strays in 1 of 512 branches.
const maxMisses = 8

// Misses remembers the results with which the starts of one branch have missed the record. It is safe for concurrent use.
//
// Starting again costs no model call, and for a command with few possible results it is what keeps a branch a fair draw: to go on with
// the other result would make the usual one too common. A command that gives a new result each time would never match, so it strays.
type Misses struct {
	mu      sync.Mutex
	results []string
}

// add reports whether to start again after a command has given this result. It is so for the first miss, and for one that repeats it.
func (m *Misses) add(result string) (startAgain bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isKnown := slices.ContainsFunc(m.results, func(earlier string) bool { return text.EqualButForReadings(earlier, result) })
	if len(m.results) == maxMisses || len(m.results) > 0 && !isKnown {
		return false
	}
	m.results = append(m.results, result)
	return true
}
