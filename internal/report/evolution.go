package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

const maxDiffLines = 2000

func (r *Report) prepareEvolution() (err error) {
	if r.Baseline != "" {
		return errors.New("an evolution's baseline is its seed; leave --baseline out")
	}
	r.analysis = new(compare.Analysis)
	r.analysis.Verdict, _ = r.evolution.Headline()
	if r.evolution.Scripted {
		r.analysis.Notice = runfolder.ScriptedNotice
	}
	r.folder, err = chooseFolder(r.Out, r.Run)
	return err
}

func (r *Report) writeEvolutionPages(ctx context.Context) error {
	s := r.evolution
	if !r.Public {
		if err := inParallel(ctx, len(s.Candidates), func(i int) error { return r.writeCandidatePage(s.Candidates[i]) }); err != nil {
			return err
		}
	}
	archived := map[int]bool{}
	for _, number := range s.Archive() {
		archived[number] = true
	}
	return r.writePage("index.html", "evolution", "Evolution", map[string]any{
		"Verdict": r.analysis.Verdict, "Candidates": s.Candidates, "Archived": archived, "Public": r.Public, "Chart": progressChart(s.Candidates),
	})
}

// progressChart plots each candidate's training reward against the spend so far, or against its number if a price is unknown.
func progressChart(all []*evolution.Candidate) *chart {
	trained := slices.DeleteFunc(slices.Clone(all), func(c *evolution.Candidate) bool { return c.Training == nil })
	c := &chart{InDollars: !slices.ContainsFunc(trained, func(c *evolution.Candidate) bool { return c.Spent == nil })}
	for _, one := range trained {
		p := &point{Partial: !one.Training.Whole, x: float64(one.Number), y: one.Training.Mean}
		p.Title = one.Label() + ": " + compare.Number(&p.y)
		if one.Status == evolution.Promoted || one.Status == evolution.Seed {
			p.Label = one.Label()
		}
		if c.InDollars {
			p.x = float64(*one.Spent) / float64(budget.Dollar)
		}
		c.Points = append(c.Points, p)
	}
	c.layOut()
	return c
}

func (r *Report) writeCandidatePage(c *evolution.Candidate) error {
	lines, err := r.diffWithParent(c)
	return r.writePage(fmt.Sprintf("candidates/%d.html", c.Number), "candidate", c.Label(), map[string]any{
		"Candidate": c, "Reason": text.EscapeBlock(c.Reason), "Diff": lines, "Cut": len(lines) == maxDiffLines, "Unread": err != nil,
	})
}

type diffLine struct{ Mark, Text string }

// diffWithParent returns the first lines of a unified diff from the parent's source. A candidate with no parent is all added lines.
func (r *Report) diffWithParent(c *evolution.Candidate) (lines []diffLine, err error) {
	after, err := build.Source(evolution.SourceDir(r.Run, c.Number))
	if err != nil {
		return nil, err
	}
	var before map[string][]byte
	if c.Parent != nil {
		if before, err = build.Source(evolution.SourceDir(r.Run, *c.Parent)); err != nil {
			return nil, err
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for content := range strings.Lines(string(diff.Diff(name, before[name], name, after[name]))) {
			if len(lines) < maxDiffLines && !strings.HasPrefix(content, "diff ") {
				lines = append(lines, diffLine{content[:1], text.EscapeBlock(fmt.Sprintf("%.500s", strings.TrimSuffix(content, "\n")))})
			}
		}
	}
	return lines, nil
}
