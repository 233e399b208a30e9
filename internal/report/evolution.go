package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

const maxDiffLines = 2000

// partTitles has the title of each report on an evolution's trials, by its subfolder, which is named after its split.
var partTitles = map[string]string{
	string(task.Test): "The final test", string(task.Validation): "The validation trials", string(task.Train): "The training trials",
}

func (r *Report) prepareEvolution() (err error) {
	if r.Baseline != "" {
		return errors.New("an evolution's baseline is its seed; leave --baseline out")
	}
	if r.Split != "" {
		return errors.New("an evolution's report has all of its splits; leave --split out")
	}
	verdict, gain := r.evolution.Headline()
	r.analysis = &compare.Analysis{Verdict: verdict}
	if r.evolution.Scripted {
		r.analysis.Notice = runfolder.ScriptedNotice
	}
	if r.folder, err = chooseFolder(r.Out, r.Run); err != nil {
		return err
	}
	for _, split := range []task.Split{task.Test, task.Validation, task.Train} {
		table, err := r.evolution.Load(r.Run, string(split))
		if errors.Is(err, compare.ErrNoTrials) {
			continue
		} else if err != nil {
			return err
		}
		part := &Report{Options: r.Options, subfolder: string(split), folder: r.folder, mask: r.mask}
		part.Baseline = evolution.SeedIn(table)
		if err := part.prepareTrials(table); err != nil {
			return err
		}
		if split == task.Test { // The evolution's verdict also weighs its aim, and how often the split was opened.
			part.analysis.Verdict = r.analysis.Verdict
			if !gain {
				part.analysis.Winners, part.analysis.CostWinners = nil, nil
			}
		}
		r.parts = append(r.parts, part)
	}
	return nil
}

type evolutionView struct {
	About, Verdict, Aim string
	Won, Public         bool
	Test                *boardView
	Warnings            []string
	Parts               []link
	Leader              candidateRow
	Chart               *chart
	// Changes has the candidates that someone wrote, and Lineage also the seed and the mixes that have led.
	Changes, Lineage []candidateRow
	Probes           int
	Ticks            []tick
}

type candidateRow struct {
	*evolution.Candidate
	Page, Fate, Idea string // Page and Idea are empty in a public report.
	Kept, Archived   bool
	Holds            []link
	At, From, To     string // The positions of its change's worth, and of the ends of that interval, as percentages of the axis.
}

func (r *Report) writeEvolutionPages(ctx context.Context) error {
	s := r.evolution
	v := evolutionView{Verdict: r.sentence(r.analysis.Verdict), Aim: describeAim(s.Aim), Public: r.Public}
	_, v.Won = s.Headline()
	for _, part := range r.parts {
		if err := part.writePages(ctx); err != nil {
			return err
		}
		v.Parts = append(v.Parts, link{Text: fmt.Sprintf("%s (%s)", partTitles[part.subfolder], commas(len(part.trials))), Href: part.subfolder + "/index.html"})
		if part.subfolder == string(task.Test) {
			v.Test = &part.board
			for _, w := range onPage(part.analysis.Warnings, 0, maxListed) {
				v.Warnings = append(v.Warnings, part.sentence(w))
			}
		}
	}
	r.listCandidates(&v)
	if !r.Public {
		if err := inParallel(ctx, len(v.Lineage), func(i int) error { return r.writeCandidatePage(v.Lineage[i]) }); err != nil {
			return err
		}
	}
	v.Chart = standingChart(s, v.Lineage)
	v.About = fmt.Sprintf("%s tried, %d kept", count(len(v.Changes), "change"), len(s.Kept()))
	return r.writePage("index.html", "evolution", "Evolution", v)
}

func describeAim(aim evolution.Aim) string {
	words := "the best reward"
	if aim.LowestCost {
		words = "the lowest cost at no worse a reward"
	}
	if aim.MaxMeanCost > 0 {
		words += fmt.Sprintf(", within %v a trial", aim.MaxMeanCost)
	}
	return words
}

// listCandidates fills the view's tables.
func (r *Report) listCandidates(v *evolutionView) {
	s, axis := r.evolution, scale{-5, 5}
	for _, c := range s.Candidates {
		if c.Worth != nil {
			low, high := inPoints(c.Worth.Reward)
			axis = axis.with(&low, &high)
		}
	}
	v.Ticks = axis.ticks(abbreviate)
	archive := s.Archive()
	for _, c := range s.Candidates {
		if !r.isListed(c) {
			v.Probes++
			continue
		}
		row := r.candidateRow(c, axis)
		row.Archived = slices.Contains(archive, c.Number)
		v.Lineage = append(v.Lineage, row)
		if c.Number == s.Incumbent {
			v.Leader = row
		}
		if c.Number > 0 && c.Origin != evolution.Mixed {
			v.Changes = append(v.Changes, row)
		}
	}
}

func (r *Report) isListed(c *evolution.Candidate) bool {
	return !c.IsProbe() || c.Number == r.evolution.Incumbent
}

// inPoints returns the ends of an estimate's 95% interval, in percentage points.
func inPoints(e evolution.Estimate) (low, high float64) {
	return 100 * (e.Mean - e.Margin()), 100 * (e.Mean + e.Margin())
}

func (r *Report) candidateRow(c *evolution.Candidate, axis scale) candidateRow {
	row := candidateRow{Candidate: c, Fate: r.evolution.Fate(c)}
	row.Kept = strings.HasPrefix(row.Fate, "kept")
	for _, number := range c.Changes {
		row.Holds = append(row.Holds, link{Text: evolution.Label(number), Href: "#change-" + evolution.Label(number)})
	}
	if c.Worth != nil {
		low, high := inPoints(c.Worth.Reward)
		row.At, row.From, row.To = axis.percent(100*c.Worth.Reward.Mean), axis.percent(low), axis.percent(high)
	}
	if !r.Public {
		row.Page, row.Idea = fmt.Sprintf("candidates/%d.html", c.Number), oneLine(strings.Join(strings.Fields(c.Hypothesis), " "), 240)
	}
	return row
}

func (r *Report) writeCandidatePage(row candidateRow) error {
	c := row.Candidate
	diff, err := evolution.Diff(r.Run, c)
	lines := diffLines(diff)
	return r.writePage(row.Page, "candidate", c.Label(), map[string]any{
		"Candidate": row, "ParentIsListed": r.isListed(r.evolution.Candidates[*cmp.Or(c.Parent, new(0))]),
		"Hypothesis": text.EscapeBlock(c.Hypothesis), "Reason": text.EscapeBlock(c.Reason), "Fault": text.EscapeBlock(c.ValidationFault),
		"Diff": lines, "Cut": len(lines) == maxDiffLines, "Unread": err != nil,
	})
}

type diffLine struct{ Mark, Text string }

// diffLines returns the first lines of a diff.
func diffLines(diff []byte) (lines []diffLine) {
	for content := range strings.Lines(string(diff)) {
		if len(lines) == maxDiffLines {
			break
		}
		lines = append(lines, diffLine{content[:1], text.EscapeBlock(fmt.Sprintf("%.500s", strings.TrimSuffix(content, "\n")))})
	}
	return lines
}
