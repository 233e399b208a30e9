package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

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
			show, flags := compareFormats[format], cmd.Flags()
			switch {
			case len(args) == 0:
				return fmt.Errorf("usage: %s", cmd.UseLine())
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
			} else if err != nil {
				return failed(err)
			}
			a, err := table.Analyze(o)
			if err != nil {
				return err
			} else if asJSON {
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

// A compareGrid is a table whose first `names` columns hold names, and the rest numbers.
type compareGrid struct {
	names  int
	header []string
	rows   [][]string
}

func printComparison(a *compare.Analysis) error {
	for _, g := range compareGrids(a) {
		printTable(os.Stdout, g.names, g.header, g.rows)
		fmt.Println()
	}
	for _, sentence := range compareSentences(a) {
		fmt.Println(text.EscapeLine(sentence))
	}
	_, err := fmt.Println(text.EscapeLine(compareConclusion(a)))
	return err
}

func printComparisonMarkdown(a *compare.Analysis) error {
	var b strings.Builder
	line := func(cells []string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	for _, g := range compareGrids(a) {
		line(g.header)
		line(append(slices.Repeat([]string{"---"}, g.names), slices.Repeat([]string{"---:"}, len(g.header)-g.names)...))
		for _, row := range g.rows {
			for i := range g.names {
				row[i] = markdownText(row[i])
			}
			line(row)
		}
		b.WriteString("\n")
	}
	for _, sentence := range append(compareSentences(a), compareConclusion(a)) {
		b.WriteString(markdownText(sentence) + "\n\n")
	}
	_, err := fmt.Print(strings.TrimSuffix(b.String(), "\n"))
	return err
}

// markdownText escapes all that could start markup, a block or a bare link.
func markdownText(content string) string {
	var b strings.Builder
	content = strings.TrimSpace(text.EscapeLine(content))
	opening := len(content) - len(strings.TrimLeft(content, "0123456789")) // where a list's marker would end
	for i, r := range content {
		if strings.ContainsRune("\\`*_[]<>|~&#$@!", r) || i == opening && strings.ContainsRune("-+=.)", r) ||
			r == ':' && !strings.HasPrefix(content[i:], ": ") || r == '.' && strings.EqualFold(content[max(0, i-3):i], "www") {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func compareGrids(a *compare.Analysis) []compareGrid {
	board := compareGrid{names: 1, header: []string{
		"harness", "mean", "95% interval", "pass@1", fmt.Sprint("pass@", a.K), "trials", "faults", "errors", "missing", "cost", "paid",
	}}
	for _, r := range a.Leaderboard {
		mean := compare.Number(r.Mean)
		if r.Partial {
			mean = "partial " + mean
		}
		board.rows = append(board.rows, []string{
			r.Harness, mean, intervalText(r.Low, r.High, compare.Number), compare.Number(r.PassAt1), compare.Number(r.PassAtK),
			strconv.Itoa(r.Trials), strconv.Itoa(r.Faults), strconv.Itoa(r.Errors), strconv.Itoa(r.Missing), spendText(r.Cost), spendText(r.Paid),
		})
	}
	if a.K == 1 {
		board.remove(4)
	}
	pairs := compareGrid{names: 2, header: []string{"harness", "baseline", "diff", "95% interval", "p", "Holm p", "won", "lost", "tied", "detectable"}}
	for _, c := range a.Comparisons {
		low, high := c.Interval()
		pairs.rows = append(pairs.rows, []string{
			c.Harness, c.Baseline, compare.Signed(c.Diff), intervalText(low, high, compare.Signed), compare.Number(c.P), compare.Number(c.PHolm),
			strconv.Itoa(c.Won), strconv.Itoa(c.Lost), strconv.Itoa(c.Tied), compare.Number(c.Detectable),
		})
	}
	if a.Race != nil || pairs.rows == nil {
		return []compareGrid{board.trimmed()}
	}
	return []compareGrid{board.trimmed(), pairs.trimmed()}
}

// trimmed leaves out the columns of numbers in which nothing is known.
func (g compareGrid) trimmed() compareGrid {
	for i := len(g.header) - 1; i >= g.names; i-- {
		if !slices.ContainsFunc(g.rows, func(row []string) bool { return row[i] != "-" }) {
			g.remove(i)
		}
	}
	return g
}

func (g *compareGrid) remove(column int) {
	g.header = slices.Delete(g.header, column, column+1)
	for i, row := range g.rows {
		g.rows[i] = slices.Delete(row, column, column+1)
	}
}

func intervalText(low, high *float64, write func(*float64) string) string {
	if low == nil {
		return "-"
	}
	return write(low) + " to " + write(high)
}

func spendText(cost *budget.USD) string {
	if cost == nil {
		return "-"
	}
	return cost.String()
}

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
	return sentences
}

// compareConclusion keeps the notice on the verdict's line, so that neither is quoted alone.
func compareConclusion(a *compare.Analysis) string {
	return strings.TrimSpace(a.Verdict + " " + a.Notice)
}
