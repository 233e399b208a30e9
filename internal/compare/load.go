package compare

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// maxPairs limits candidates × tasks, which even a small file of unrelated names could make huge.
const maxPairs = 2_000_000

// A loader merges run folders and CSV files into one table.
type loader struct {
	Table
	byIdentity map[identity]*candidate
	taskSeen   map[string]taskOrigin
	runSeen    map[runKey]string
	rowSeen    map[rowKey]position
	skipped    map[string]bool
	runsRead   int
	// conditions holds each run's value of every setting that could affect scores. Its key is the phrase that warns of a difference.
	conditions map[string][]string
	prices     map[string]*price.Price // Each model's price in the first run that has one.
}

func newLoader() *loader {
	return &loader{
		Table: Table{high: 1}, byIdentity: map[identity]*candidate{}, taskSeen: map[string]taskOrigin{},
		runSeen: map[runKey]string{}, rowSeen: map[rowKey]position{}, skipped: map[string]bool{}, conditions: map[string][]string{},
		prices: map[string]*price.Price{},
	}
}

// An identity is everything that must be equal for results to count as one candidate's. A CSV file gives only the label.
type identity struct{ label, setup string }

// A taskOrigin is a task's digest, images and grading in the first run that has it, and that run's folder. It is empty for a CSV-only task.
type taskOrigin struct {
	digest, source string
	images         []string
	grading        task.Gradings
	unprivileged   bool
}

// A runKey identifies a candidate's trials in a run. It is the same in every copy of the run, even after a resume.
type runKey struct {
	created int64
	seed    uint64
	label   string
}

// Load reads and merges run folders, folders of eval and CSV files.
func Load(paths ...string) (*Table, error) {
	l := newLoader()
	for left := paths; len(left) > 0; {
		info, err := os.Stat(left[0])
		if err != nil {
			return nil, fmt.Errorf("%w; name a run's folder or a CSV file", err)
		}
		pool, rest, err := poolOf(left)
		switch {
		case err != nil:
			return nil, err
		case pool != nil:
			err = l.readPool(pool)
		case info.IsDir():
			err = l.readRun(left[0], len(paths) == 1)
		default:
			err = l.readCSV(left[0])
		}
		if err != nil {
			return nil, err
		}
		if len(left) == len(paths) && len(rest) == 0 {
			l.pool = pool
		}
		left = rest
	}
	return l.finish()
}

// candidate returns the candidate with the given identity. If there is none yet, it adds a copy of ifNew.
func (l *loader) candidate(id identity, ifNew candidate) *candidate {
	if l.byIdentity[id] == nil {
		c := new(ifNew)
		c.byTask = map[string][]outcome{}
		l.byIdentity[id] = c
		l.candidates = append(l.candidates, c)
	}
	return l.byIdentity[id]
}

func (l *loader) widenRange(reward float64) { l.low, l.high = min(l.low, reward), max(l.high, reward) }

// finish completes the table once every input has been read.
func (l *loader) finish() (*Table, error) {
	t := l.Table
	t.tasks = slices.Sorted(maps.Keys(l.taskSeen))
	if len(t.candidates) == 0 || len(t.tasks) == 0 {
		return nil, errors.New("there are no results; name a run's folder or a CSV file that has some")
	}
	if len(t.candidates) > maxPairs/len(t.tasks) {
		return nil, fmt.Errorf("%d candidates on %d tasks pass the limit of %d pairs; compare fewer at once", len(t.candidates), len(t.tasks), maxPairs)
	}
	for _, phrase := range slices.Sorted(maps.Keys(l.conditions)) {
		if distinct := slices.Compact(l.conditions[phrase]); len(distinct) > 1 {
			t.warnings.addf("The runs %s, which may explain a difference.", phrase)
		}
	}
	if names := slices.Sorted(maps.Keys(l.skipped)); len(names) > 0 {
		t.warnings.addf("A run skipped what it could not run: %s.", list(names))
	}
	t.makeLabelsUnique()
	t.makeCells()
	t.warnOfLookAlikes(t.labels())
	t.warnOfLookAlikes(t.tasks)
	return &t, nil
}

// makeLabelsUnique finds the labels that several candidates share, and appends each candidate's source to its label.
func (t *Table) makeLabelsUnique() {
	uses, warned := map[string]int{}, map[string]bool{}
	for _, c := range t.candidates {
		uses[c.Label]++
	}
	for _, c := range t.candidates {
		if uses[c.Label] == 1 {
			continue
		}
		if !warned[c.Label] {
			warned[c.Label] = true
			t.warnings.addf("The results named %s are kept apart, since they are not known to share one harness digest, "+
				"agent, model, memory, budget, limits and permissions.", c.Label)
		}
		for uses[c.Label] > 0 {
			c.Label += " (" + c.source + ")"
		}
		uses[c.Label] = 1
	}
}

// warnOfLookAlikes warns of names that differ only in case, width, invisible characters or a final period.
func (t *Table) warnOfLookAlikes(names []string) {
	seen := map[string]string{}
	for _, name := range names {
		key := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return -1
			}
			return unicode.ToLower(r)
		}, strings.TrimSuffix(norm.NFKC.String(name), "."))
		if other, ok := seen[key]; ok {
			t.warnings.addf("%+q and %+q look alike, and are taken as two names.", other, name)
		}
		seen[key] = name
	}
}
