package planning

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Division is how a folder's tasks are split now.
type Division struct {
	// Chosen names the tasks that the evolution uses.
	Chosen []string
	// Listed is what the folder's splits.yaml says of all its tasks. It is nil if --split-seed decides.
	Listed map[string]task.Split
}

func (c *Counts) of(split task.Split) *int {
	switch split {
	case task.Train:
		return &c.Train
	case task.Validation:
		return &c.Validation
	}
	return &c.Test
}

// closestTo returns a way to divide the tasks about as ideal says, and the counts that it gives. It looks only at the tasks' names, so
// following it biases no result.
func (d *Division) closestTo(ideal Counts) (Advice, Counts) {
	if d.Listed != nil {
		return Advice{SplitsFile: d.splitsFile(ideal)}, ideal
	}
	seed, counts := d.bestSeed(ideal)
	return Advice{Flags: fmt.Sprint("--split-seed ", seed)}, counts
}

// SeedWithNoEmptySplit returns a --split-seed that divides the named tasks well, and its counts. ok is false if there are too few.
func SeedWithNoEmptySplit(names []string) (seed uint64, counts Counts, ok bool) {
	if len(names) < 3 {
		return 0, counts, false
	}
	ideal := Setup{Tasks: Counts{Train: len(names)}, TestReps: 1}.idealCounts()
	seed, counts = (&Division{Chosen: names}).bestSeed(ideal)
	return seed, counts, min(counts.Train, counts.Validation, counts.Test) > 0
}

func (d *Division) bestSeed(ideal Counts) (best uint64, bestCounts Counts) {
	const mostHashes = 300_000 // This takes about a tenth of a second.
	least := math.MaxInt
	for seed := uint64(0); least > 0 && seed <= uint64(mostHashes/max(1, len(d.Chosen))); seed++ {
		var c Counts
		for _, name := range d.Chosen {
			*c.of(task.SeededSplit(name, seed))++
		}
		validation, test := c.Validation-ideal.Validation, c.Test-ideal.Test
		if distance := validation*validation + test*test; distance < least {
			best, bestCounts, least = seed, c, distance
		}
	}
	return best, bestCounts
}

// splitsFile returns a splits.yaml with the ideal counts, which moves as few tasks as it can.
func (d *Division) splitsFile(ideal Counts) string {
	splits, room := maps.Clone(d.Listed), ideal
	var moved []string
	// Similar tasks often have similar names, so take them in an order that does not follow the alphabet.
	for _, name := range shuffled(d.Chosen) {
		if left := room.of(splits[name]); *left > 0 {
			*left--
		} else {
			moved = append(moved, name)
		}
	}
	for _, split := range []task.Split{task.Train, task.Validation, task.Test} {
		for range *room.of(split) {
			splits[moved[0]], moved = split, moved[1:]
		}
	}
	var file strings.Builder
	for _, split := range []task.Split{task.Train, task.Validation, task.Test} {
		var names []string
		for _, name := range slices.Sorted(maps.Keys(splits)) {
			if splits[name] == split {
				names = append(names, strconv.Quote(name)) // YAML reads Go's escapes.
			}
		}
		fmt.Fprintf(&file, "%s: [%s]\n", split, strings.Join(names, ", "))
	}
	return file.String()
}

func shuffled(names []string) []string {
	return slices.SortedFunc(slices.Values(names), func(a, b string) int { return strings.Compare(digest.Of(a), digest.Of(b)) })
}
