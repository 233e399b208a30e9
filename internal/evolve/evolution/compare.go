package evolution

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// IsTested reports whether the best candidate's final test has finished.
func (s *State) IsTested() bool {
	o := s.CurrentOpening()
	return o != nil && o.Analysis != nil && len(o.Analysis.Comparisons) > 0
}

// Compare analyzes the evolution in dir on a split, with [State.Headline] as the verdict. If split is empty, that is the final test,
// or failing that, what was searched on.
func (s *State) Compare(dir, split string) (*compare.Analysis, error) {
	if split == "" && s.IsTested() {
		split = string(task.Test)
	}
	verdict, gain := s.Headline()
	if split == string(task.Test) && s.IsTested() && !s.NoHoldout {
		a := *s.CurrentOpening().Analysis // This is what the verdict rests on, and it outlasts its run's folder.
		a.Verdict, a.CostWinners = verdict, append([]string{}, a.CostWinners...)
		if !gain {
			a.Winners = []string{}
		}
		return &a, nil
	}
	table, err := s.Load(dir, split)
	if err != nil {
		return nil, err
	}
	a, err := table.Analyze(compare.Options{Baseline: SeedIn(table)})
	if err != nil {
		return nil, err
	}
	a.Verdict = "The figures above were searched on, so they overstate any gain. " + verdict
	return a, nil
}

// Load reads the trials of the evolution in dir on a split. Those of the test split are the final test's. Those of the others leave out
// probes, drafts and controls. If split is empty, it is one of those others.
func (s *State) Load(dir, split string) (*compare.Table, error) {
	if split != string(task.Test) {
		return compare.LoadFolder(dir, compare.Selection{Split: split, Searched: true, Keep: s.isOfSearch})
	}
	if !s.IsTested() {
		return nil, fmt.Errorf("%s %w of a finished test of its best candidate; leave --split out to see what was searched on", dir, compare.ErrNoTrials)
	}
	isLatest := func(run *runfolder.Folder) bool { return filepath.Base(run.Dir) == TestRun(len(s.Openings)) }
	return compare.LoadFolder(dir, compare.Selection{Searched: s.NoHoldout, Keep: isLatest})
}

// SeedIn returns the seed's label if a table from [State.Load] has the seed, and otherwise "", which stands for the default baseline.
func SeedIn(table *compare.Table) string {
	if slices.ContainsFunc(table.Pool().Candidates, func(c runfolder.Candidate) bool { return c.Label == Label(0) }) {
		return Label(0)
	}
	return ""
}

func (s *State) isOfSearch(run *runfolder.Folder) bool {
	label, kind, _ := strings.Cut(filepath.Base(run.Dir), "-")
	isOnSplit := strings.HasPrefix(kind, string(task.Train)) || strings.HasPrefix(kind, string(task.Validation))
	isListed := func(c *Candidate) bool { return c.Label() == label && (!c.IsProbe() || c.Number == s.Incumbent) }
	return slices.ContainsFunc(s.Candidates, isListed) && isOnSplit && !strings.Contains(kind, "-control-")
}
