package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
)

// compareFormats maps each value of --format to the function that prints it.
var compareFormats = map[string]func(*compare.Analysis) error{
	"table": printComparison, "markdown": printComparisonMarkdown, "csv": printComparisonCSV,
}

func compareCommand() *cobra.Command {
	var o compare.Options
	var format, split string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare RUN_OR_CSV... | EVALS | EVOLUTION [--baseline NAME] [--race --seed N]",
		Short: "Say which candidates beat the baseline, and how sure that is; spends nothing",
		Example: `  cavesson compare first-run
  cavesson compare monday tuesday --baseline second-look --format markdown
  cavesson compare evals --split validation
  cavesson compare evolution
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
			case split != "" && (len(args) > 1 || !compare.HoldsRuns(args[0])):
				return errors.New("--split chooses among the runs in one folder of eval or of an evolution; leave it out")
			}
			a, err := analyze(args, split, o)
			if err != nil {
				return err
			}
			if asJSON {
				return failed(printJSON(a))
			}
			if format == "table" && compare.HoldsRuns(args[0]) {
				a = abridge(a)
			}
			return failed(show(a))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Baseline, "baseline", "", "the harness or full `label` to compare with (default none if it is there, else the first)")
	flags.BoolVar(&o.Race, "race", false, "play the racing rule over the results, in place of a verdict")
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed that orders the race's tasks")
	flags.StringVar(&format, "format", "table", "table, markdown or csv")
	splitFlag(cmd, &split)
	jsonFlag(cmd, &asJSON)
	return cmd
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
				row[i] = text.EscapeMarkdown(row[i])
			}
			line(row)
		}
		b.WriteString("\n")
	}
	for _, sentence := range compareSentences(a) {
		b.WriteString(text.EscapeMarkdown(sentence) + "\n\n")
	}
	_, err := fmt.Print(strings.TrimSuffix(b.String(), "\n"))
	return err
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
