package compare

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// ErrNoTrials is wrapped by the error for a folder in which no run has begun, or none on the split that was asked for.
var ErrNoTrials = errors.New("holds no trials")

// A Selection says which of a folder's runs to read.
type Selection struct {
	// Split is a split's name, or [AllTasks] for the calls that named none. By default it is the most held-out split on which there is
	// something to compare.
	Split string
	// Searched says that an evolution chose the trials by their results, so that no test is valid.
	Searched bool
	// Keep, if it is not nil, chooses among the runs.
	Keep func(*runfolder.Folder) bool
}

// AllTasks stands for the runs that were given no split, and for all of eval's runs in release 1.0.0, which did not record it.
const AllTasks = "all"

// splits has the most held-out first.
var splits = []string{string(task.Test), string(task.Validation), AllTasks, string(task.Train)}

// CheckSplit refuses a value that [Selection.Split] cannot have.
func CheckSplit(split string) error {
	if split != "" && !slices.Contains(splits, split) {
		return fmt.Errorf("unknown --split %q; choose train, validation, test or %s", split, AllTasks)
	}
	return nil
}

// HoldsRuns reports whether dir is the --out of eval or of an evolution.
func HoldsRuns(dir string) bool {
	return !runfolder.HoldsRun(dir) && (files.Exists(filepath.Join(dir, "runs")) || isEvolution(dir))
}

func isEvolution(dir string) bool { return files.Exists(filepath.Join(dir, "evolution.json")) }

var searchRunName = text.LazyRegexp(`^c\d+-(train|validation)(-|$)`)

// searchOf returns the evolution whose search made the run in dir, and the run's split. Both are empty for any other run.
func searchOf(dir string) (evolution, split string) {
	dir, err := files.Resolve(dir)
	if err != nil {
		return "", ""
	}
	match, evolution := searchRunName().FindStringSubmatch(filepath.Base(dir)), filepath.Dir(filepath.Dir(dir))
	if match == nil || !isEvolution(evolution) {
		return "", ""
	}
	return evolution, match[1]
}

func splitOf(run *runfolder.Folder) string {
	_, split := searchOf(run.Dir)
	return cmp.Or(split, string(run.Split), AllTasks)
}

// LoadFolder reads the runs on one split in the folder of eval or of an evolution.
func LoadFolder(dir string, s Selection) (*Table, error) {
	p, err := openFolder(dir, s)
	if err != nil {
		return nil, err
	}
	l := newLoader()
	if err := l.readPool(p); err != nil {
		return nil, err
	}
	l.pool = p
	return l.finish()
}

// Pool returns the runs that the table was read from, if they were all pooled, and otherwise nil.
func (t *Table) Pool() *Pool { return t.pool }

func openFolder(dir string, s Selection) (*Pool, error) {
	if err := CheckSplit(s.Split); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(dir, "runs"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	bySplit := map[string][]*runfolder.Folder{}
	for _, entry := range entries {
		path := filepath.Join(dir, "runs", entry.Name())
		if !runfolder.HoldsRun(path) { // A call may be starting, or have been killed as it did.
			continue
		}
		run, err := runfolder.Open(path)
		if err != nil {
			return nil, err
		}
		if s.Keep == nil || s.Keep(run) {
			bySplit[splitOf(run)] = append(bySplit[splitOf(run)], run)
		}
	}
	chosen := cmp.Or(s.Split, defaultSplit(bySplit))
	runs := bySplit[chosen]
	if runs == nil && s.Split != "" {
		return nil, fmt.Errorf("%s %w for --split %s; leave that out to see which it has", dir, ErrNoTrials, s.Split)
	}
	if runs == nil {
		return nil, fmt.Errorf("%s %w yet; try again once a candidate has been scored", dir, ErrNoTrials)
	}
	slices.SortStableFunc(runs, func(a, b *runfolder.Folder) int { return a.CreatedAt.Compare(b.CreatedAt) })
	p, err := newPool(runs, s.Searched)
	if err != nil {
		return nil, err
	}
	for _, other := range splits {
		if s.Split == "" && other != chosen && bySplit[other] != nil {
			p.warnings.addf("These are the results for --split %s. Pass --split %s for those of %s.", chosen, other, count(len(bySplit[other]), "other run"))
		}
	}
	return p, nil
}

// defaultSplit returns the most held-out split that has two modules or more, or else the most held-out that has any.
func defaultSplit(bySplit map[string][]*runfolder.Folder) string {
	for _, least := range []int{2, 1} {
		for _, split := range splits {
			modules := map[string]bool{}
			for _, run := range bySplit[split] {
				for _, h := range run.Harnesses {
					modules[h.Digest] = true
				}
			}
			if len(modules) >= least {
				return split
			}
		}
	}
	return ""
}

// poolOf returns the pool that paths[0] is, or belongs to, and the paths that are no part of it. The pool is nil for a CSV file or an
// ordinary run. The runs that one evolution made for its search are pooled, since they share episodes.
func poolOf(paths []string) (p *Pool, rest []string, err error) {
	if isEvolution(paths[0]) {
		return nil, nil, fmt.Errorf("%s is an evolution; name it alone, or name one of its runs", paths[0])
	}
	if HoldsRuns(paths[0]) {
		p, err = openFolder(paths[0], Selection{})
		return p, paths[1:], err
	}
	evolution, _ := searchOf(paths[0])
	if evolution == "" {
		return nil, paths[1:], nil
	}
	var runs []*runfolder.Folder
	for _, path := range paths {
		if other, _ := searchOf(path); other != evolution {
			rest = append(rest, path)
			continue
		}
		run, err := runfolder.Open(path)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(runs, func(other *runfolder.Folder) bool { return files.Same(other.Dir, path) }) {
			runs = append(runs, run)
		}
	}
	p, err = newPool(runs, true)
	return p, rest, err
}

func (l *loader) readPool(p *Pool) error {
	if err := l.addTasks(&runfolder.Folder{Dir: p.runs[0].Dir, Record: p.Record}); err != nil {
		return err
	}
	for _, run := range p.runs {
		l.addConditions(run)
		l.addPrices(run)
	}
	numbers := map[string]int32{} // Runs that share episodes count as one run.
	for _, pooled := range p.candidates {
		if _, met := numbers[pooled.conditions]; !met {
			numbers[pooled.conditions] = int32(l.runsRead)
			l.runsRead++
		}
		first := pooled.parts[0].run
		c := l.candidate(identity{pooled.Label, pooled.setup}, candidate{Candidate: pooled.Candidate, source: first.Dir})
		c.raced = c.raced || p.searched
		for _, part := range pooled.parts {
			if err := l.addPart(c, part); err != nil {
				return err
			}
		}
		for task, trials := range pooled.byTask {
			for _, t := range trials {
				var o outcome
				if t.result != nil {
					o = l.addResult(c, t.result)
					o.draw.run = numbers[pooled.conditions]
				}
				c.byTask[task] = append(c.byTask[task], o)
			}
		}
	}
	l.warnings = append(l.warnings, p.warnings...)
	l.searched = l.searched || p.searched
	l.pooled = l.pooled || p.searched || len(p.runs) > 1
	return nil
}

// addPart notes that a run's trials of a candidate have been read, and adds what it spent on learning there.
func (l *loader) addPart(c *candidate, p part) error {
	if err := l.markRead(p.run, p.planned.Label); err != nil {
		return err
	}
	return l.addLearning(c, p.run, p.planned)
}
