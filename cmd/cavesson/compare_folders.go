package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

func splitFlag(cmd *cobra.Command, split *string) {
	cmd.Flags().StringVar(split, "split", "", "in a folder of many runs, those on this `split`: train, validation, test, or all for those that named none")
}

// analyze reads what compare was given: runs and CSV files, a folder of eval, or an evolution.
func analyze(paths []string, split string, o compare.Options) (*compare.Analysis, error) {
	if err := compare.CheckSplit(split); err != nil {
		return nil, err
	}
	if len(paths) > 1 || !compare.HoldsRuns(paths[0]) {
		table, err := compare.Load(paths...)
		if err != nil {
			return nil, loadFailure(err)
		}
		return table.Analyze(o)
	}
	s, err := evolution.Read(paths[0])
	if err != nil {
		return nil, failed(err)
	}
	if s == nil {
		table, err := compare.LoadFolder(paths[0], compare.Selection{Split: split})
		if err != nil {
			return nil, loadFailure(err)
		}
		return table.Analyze(o)
	}
	if o.Baseline != "" || o.Race {
		return nil, errors.New("an evolution is compared with its seed; leave --baseline and --race out, or name some of its runs")
	}
	a, err := s.Compare(paths[0], split)
	if err != nil {
		return nil, loadFailure(err)
	}
	return a, nil
}

// loadFailure tells a path that leads to no results, which is wrong usage, from results that cannot be read.
func loadFailure(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, compare.ErrNoTrials) {
		return err
	}
	return failed(err)
}

// abridge keeps what fits a screen or two of a search's many candidates: the leaders, the baselines and the first warnings.
func abridge(whole *compare.Analysis) *compare.Analysis {
	const most = 10
	a, shown := *whole, map[string]bool{}
	for _, row := range a.Leaderboard[:min(most, len(a.Leaderboard))] {
		shown[row.Harness] = true
	}
	a.Comparisons = slices.DeleteFunc(slices.Clone(a.Comparisons), func(c compare.Comparison) bool { return !shown[c.Harness] })
	for _, c := range a.Comparisons {
		shown[c.Baseline] = true
	}
	a.Leaderboard = slices.DeleteFunc(slices.Clone(a.Leaderboard), func(r compare.Row) bool { return !shown[r.Harness] })
	a.Warnings = slices.Clone(a.Warnings[:min(most, len(a.Warnings))])
	if len(a.Leaderboard) < len(whole.Leaderboard) || len(a.Warnings) < len(whole.Warnings) {
		a.Warnings = append(a.Warnings, fmt.Sprintf("This shows %d of %s, and %d of %s. --json and the other formats have them all.",
			len(a.Leaderboard), plural(len(whole.Leaderboard), "candidate"), len(a.Warnings), plural(len(whole.Warnings), "warning")))
	}
	return &a
}
