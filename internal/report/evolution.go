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

func (r *Report) evolutionPages(ctx context.Context) (err error) {
	s := r.evolution
	if !r.Public {
		err = each(ctx, len(s.Candidates), func(i int) error { return r.candidatePage(s.Candidates[i]) })
	}
	if err != nil {
		return err
	}
	archived := map[int]bool{}
	for _, number := range s.Archive() {
		archived[number] = true
	}
	return r.page("index.html", "evolution", "Evolution", map[string]any{
		"Verdict": r.analysis.Verdict, "Candidates": s.Candidates, "Archived": archived, "Public": r.Public, "Chart": progress(s.Candidates),
	})
}

// progress sets each training mean against the spend so far, or if that is unknown, against the candidate's number.
func progress(all []*evolution.Candidate) *chart {
	trained := slices.DeleteFunc(slices.Clone(all), func(c *evolution.Candidate) bool { return c.Training == nil })
	c := &chart{InDollars: !slices.ContainsFunc(trained, func(c *evolution.Candidate) bool { return c.Spent == nil })}
	across, up := scale{}, scale{0, 1}
	for _, one := range trained {
		p := &point{Partial: !one.Training.Whole, Title: one.Label() + ": " + compare.Number(&one.Training.Mean), x: float64(one.Number), y: one.Training.Mean}
		if one.Status == evolution.Promoted || one.Status == evolution.Seed {
			p.Label = one.Label()
		}
		if c.InDollars {
			p.x = float64(*one.Spent) / float64(budget.Dollar)
		}
		across, up, c.Points = across.with(new(p.x*1.1)), up.with(&p.y), append(c.Points, p)
	}
	c.place(across, up)
	return c
}

type diffLine struct{ Mark, Text string }

func (r *Report) candidatePage(c *evolution.Candidate) error {
	now, unread := build.Source(evolution.SourceDir(r.Run, c.Number))
	was := map[string][]byte{}
	if c.Parent != nil && unread == nil {
		was, unread = build.Source(evolution.SourceDir(r.Run, *c.Parent))
	}
	var lines []diffLine
	names := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for content := range strings.Lines(string(diff.Diff(name, was[name], name, now[name]))) {
			if unread == nil && len(lines) < maxDiffLines && !strings.HasPrefix(content, "diff ") {
				lines = append(lines, diffLine{content[:1], text.EscapeBlock(fmt.Sprintf("%.500s", strings.TrimSuffix(content, "\n")))})
			}
		}
	}
	return r.page(fmt.Sprintf("candidates/%d.html", c.Number), "candidate", c.Label(), map[string]any{
		"Candidate": c, "Reason": text.EscapeBlock(c.Reason), "Diff": lines, "Cut": len(lines) == maxDiffLines, "Unread": unread != nil,
	})
}
