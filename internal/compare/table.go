// Package compare says which candidates beat a baseline, and how sure that is. Load reads results into a Table, and
// Analyze turns that into plain data. Names in both are others' text, which whoever shows them must escape.
package compare

import (
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Table holds the rewards of candidates on tasks.
type Table struct {
	candidates []*candidate
	tasks      []string  // sorted
	low, high  float64   // the range taken for an unknown reward: 0 to 1, widened to all known ones
	numbers    [][]int32 // by task, the sorted repetition numbers that CSV files give it
	course     *Course   // if the only input is a raced run
	warnings   []string
}

type candidate struct {
	runfolder.Candidate
	source          string // where it was first seen
	fromCSV         bool
	scripted, raced bool
	usage, paid     budget.Usage

	byTask map[string][]outcome // while loading
	cells  []cell               // afterwards, by task
}

// An outcome is one trial.
type outcome struct {
	reward float64
	rep    int32 // in a CSV file
	state  state
}

type state uint8

const (
	missing state = iota
	failed        // an unresolved error
	graded
	faulted
)

func (o outcome) known() bool { return o.state >= graded }

func (t *Table) labels() (labels []string) {
	for _, c := range t.candidates {
		labels = append(labels, c.Label)
	}
	return labels
}
