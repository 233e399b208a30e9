package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// compareFormats maps each value of --format to the function that prints it.
var compareFormats = map[string]func(*compare.Analysis) error{
	"table": printComparison, "markdown": printComparisonMarkdown, "csv": printComparisonCSV,
}

func compareCommand() *cobra.Command {
	var o compare.Options
	var format string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare RUN_OR_CSV... [--baseline NAME] [--race --seed N]",
		Short: "Say which candidates beat the baseline, and how sure that is; spends nothing",
		Example: `  cavesson compare first-run
  cavesson compare monday tuesday --baseline second-look --format markdown
  cavesson compare results.csv --race --seed 7 --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			show := compareFormats[format]
			flags := cmd.Flags()
			switch {
			case len(args) == 0:
				return usageError(cmd)
			case show == nil:
				return fmt.Errorf("unknown --format %q; choose table, markdown or csv, or pass --json", format)
			case asJSON && flags.Changed("format"):
				return errors.New("--json and --format each choose the output; pass one of them")
			case flags.Changed("seed") && !o.Race:
				return errors.New("--seed orders the tasks of a race; add --race, or leave it out")
			case flags.Changed("baseline") && o.Baseline == "":
				return errors.New("--baseline is empty; name a harness, or leave it out")
			}
			table, err := compare.Load(args...)
			if errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err != nil {
				return failed(err)
			}
			a, err := table.Analyze(o)
			if err != nil {
				return err
			}
			if asJSON {
				return failed(printJSON(a))
			}
			return failed(show(a))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Baseline, "baseline", "", "the harness or full `label` to compare with (default none if it is there, else the first)")
	flags.BoolVar(&o.Race, "race", false, "play the racing rule over the results, in place of a verdict")
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed that orders the race's tasks")
	flags.StringVar(&format, "format", "table", "table, markdown or csv")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// A compareGrid is one of a comparison's tables, before it is formatted.
type compareGrid struct {
	nameColumns int // how many columns on the left hold names; the others hold numbers
	header      []string
	rows        [][]string
}

func printComparison(a *compare.Analysis) error {
	for _, g := range compareGrids(a) {
		printTable(g.nameColumns, g.header, g.rows)
		fmt.Println()
	}
	for _, sentence := range compareSentences(a) {
		if _, err := fmt.Println(text.EscapeLine(sentence)); err != nil {
			return err
		}
	}
	return nil
}

func printComparisonMarkdown(a *compare.Analysis) error {
	var b strings.Builder
	line := func(cells []string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	for _, g := range compareGrids(a) {
		line(g.header)
		leftAligned := slices.Repeat([]string{"---"}, g.nameColumns)
		rightAligned := slices.Repeat([]string{"---:"}, len(g.header)-g.nameColumns)
		line(append(leftAligned, rightAligned...))
		for _, row := range g.rows {
			for i := range g.nameColumns {
				row[i] = markdownText(row[i])
			}
			line(row)
		}
		b.WriteString("\n")
	}
	for _, sentence := range compareSentences(a) {
		b.WriteString(markdownText(sentence) + "\n\n")
	}
	_, err := fmt.Print(strings.TrimSuffix(b.String(), "\n"))
	return err
}

// markdownText escapes every character that could start inline markup, a block or an automatic link.
func markdownText(content string) string {
	var b strings.Builder
	content = strings.TrimSpace(text.EscapeLine(content))
	leadingDigits := len(content) - len(strings.TrimLeft(content, "0123456789"))
	for i, r := range content {
		markup := strings.ContainsRune("\\`*_[]<>|~&#$@!", r)
		blockMarker := i == leadingDigits && strings.ContainsRune("-+=.)", r) // as in "- item" and "12. item"
		afterScheme := r == ':' && !strings.HasPrefix(content[i:], ": ")
		afterWWW := r == '.' && strings.EqualFold(content[max(0, i-3):i], "www")
		if markup || blockMarker || afterScheme || afterWWW {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// compareGrids returns the leaderboard and then, except for a race, the table of differences from the baseline.
func compareGrids(a *compare.Analysis) []compareGrid {
	board := compareGrid{nameColumns: 1, header: []string{
		"harness", "mean", "95% interval", "pass@1", fmt.Sprint("pass@", a.K), "trials", "faults", "errors", "missing", "cost", "paid",
	}}
	for _, r := range a.Leaderboard {
		mean := compare.Number(r.Mean)
		if r.Partial {
			mean = "partial " + mean
		}
		board.rows = append(board.rows, []string{
			r.Harness, mean, intervalText(r.Low, r.High, compare.Number), compare.Number(r.PassAt1), compare.Number(r.PassAtK),
			strconv.Itoa(r.Trials), strconv.Itoa(r.Faults), strconv.Itoa(r.Errors), strconv.Itoa(r.Missing),
			costText(r.Cost), costText(r.Paid),
		})
	}
	if a.K == 1 {
		board.removeColumn(4) // pass@k would repeat pass@1
	}
	pairs := compareGrid{nameColumns: 2, header: []string{
		"harness", "baseline", "diff", "95% interval", "p", "Holm p", "won", "lost", "tied", "detectable",
	}}
	for _, c := range a.Comparisons {
		low, high := c.Interval()
		pairs.rows = append(pairs.rows, []string{
			c.Harness, c.Baseline, compare.Signed(c.Diff), intervalText(low, high, compare.Signed),
			compare.Number(c.P), compare.Number(c.PHolm),
			strconv.Itoa(c.Won), strconv.Itoa(c.Lost), strconv.Itoa(c.Tied), compare.Number(c.Detectable),
		})
	}
	if a.Race != nil || pairs.rows == nil {
		return []compareGrid{board.withoutEmptyColumns()}
	}
	return []compareGrid{board.withoutEmptyColumns(), pairs.withoutEmptyColumns()}
}

// withoutEmptyColumns removes each column of numbers whose cells are all "-", which stands for an unknown value.
func (g compareGrid) withoutEmptyColumns() compareGrid {
	for i := len(g.header) - 1; i >= g.nameColumns; i-- {
		if !slices.ContainsFunc(g.rows, func(row []string) bool { return row[i] != "-" }) {
			g.removeColumn(i)
		}
	}
	return g
}

func (g *compareGrid) removeColumn(column int) {
	g.header = slices.Delete(g.header, column, column+1)
	for i, row := range g.rows {
		g.rows[i] = slices.Delete(row, column, column+1)
	}
}

func intervalText(low, high *float64, format func(*float64) string) string {
	if low == nil {
		return "-"
	}
	return format(low) + " to " + format(high)
}

func costText(cost *budget.USD) string {
	if cost == nil {
		return "-"
	}
	return cost.String()
}

// compareSentences returns the lines that follow the tables. The last is the overall verdict.
func compareSentences(a *compare.Analysis) (sentences []string) {
	if a.Race != nil {
		for _, d := range a.Race.Dropped {
			sentences = append(sentences, fmt.Sprintf("The race drops %s after %s.", d.Harness, plural(d.AfterTrials, "trial")))
		}
	}
	for _, c := range a.Comparisons {
		if c.Finding != compare.Raced {
			sentences = append(sentences, c.Verdict)
		}
	}
	for _, warning := range a.Warnings {
		sentences = append(sentences, "Warning: "+warning)
	}
	// The notice about a scripted model shares the verdict's line, so that the verdict is not quoted without it.
	return append(sentences, strings.TrimSpace(a.Verdict+" "+a.Notice))
}
