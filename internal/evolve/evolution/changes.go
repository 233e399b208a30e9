package evolution

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

// Kept returns the candidates whose own changes the best candidate holds.
func (s *State) Kept() (kept []*Candidate) {
	for _, number := range s.Candidates[s.Incumbent].Changes {
		kept = append(kept, s.Candidates[number])
	}
	return kept
}

// Fate says in a few words what became of a candidate's own change. It quotes nobody.
func (s *State) Fate(c *Candidate) string {
	for _, kept := range s.Kept() {
		if kept.Number == c.Number {
			return "kept"
		}
		if kept.Merges == c.Number {
			return "kept, as merged in " + kept.Label()
		}
	}
	switch {
	case !c.Status.Settled():
		return "under way"
	case c.Status == Refused || c.Status == Duplicate:
		return string(c.Status)
	case c.Status == Lost:
		return "dropped: worse than its parent"
	case s.Ended == nil:
		return "not kept so far"
	case s.Aim == Aim{} && c.Worth != nil && c.Worth.Reward.Mean > c.Worth.Reward.Margin():
		return "dropped: helps, but was not combined"
	}
	return "dropped: did not earn its place"
}

// JoinLabels names some candidates or changes, as in "c2+c5".
func JoinLabels(numbers []int, separator string) string {
	var labels []string
	for _, n := range numbers {
		labels = append(labels, Label(n))
	}
	return strings.Join(labels, separator)
}

// Points gives a difference in reward in percentage points, with its 95% interval.
func (e Estimate) Points() string { return e.inHundredths("%+.1f ± %.1f", 10) }

// Percent gives a share as a percentage, with its 95% interval.
func (e Estimate) Percent() string { return e.inHundredths("%+.0f%% ± %.0f%%", 1) }

// inHundredths rounds the mean to steps of 1/perUnit before it is formatted, so that none reads as minus zero.
func (e Estimate) inHundredths(format string, perUnit float64) string {
	mean := math.Round(100*e.Mean*perUnit) / perUnit
	if mean == 0 {
		mean = 0
	}
	return fmt.Sprintf(format, mean, 100*e.Margin())
}

// Margin returns half the width of the estimate's 95% interval.
func (e Estimate) Margin() float64 { return 1.96 * e.SD }

// Diff returns a unified diff from the source of a candidate's parent to its own, in the evolution in dir. The seed is all added lines.
func Diff(dir string, c *Candidate) ([]byte, error) {
	after, err := build.Source(SourceDir(dir, c.Number))
	if err != nil {
		return nil, err
	}
	var before files.Tree
	if c.Parent != nil {
		if before, err = build.Source(SourceDir(dir, *c.Parent)); err != nil {
			return nil, err
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var all []byte
	for _, name := range slices.Compact(names) {
		from, to := nameIn(before, "a/", name), nameIn(after, "b/", name)
		switch {
		case bytes.Equal(before[name], after[name]):
		case slices.Contains(before[name], 0) || slices.Contains(after[name], 0):
			all = fmt.Appendf(all, "Binary files %s and %s differ\n", from, to)
		default:
			_, lines, _ := bytes.Cut(diff.Diff(from, before[name], to, after[name]), []byte("\n"))
			all = append(all, lines...)
		}
	}
	return all, nil
}

// nameIn returns a file's name as the header of a diff gives it.
func nameIn(source files.Tree, prefix, name string) string {
	if _, exists := source[name]; !exists {
		return "/dev/null"
	}
	return prefix + text.EscapeLine(name)
}
