package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/planning"
)

// previewEvolution prints an evolution's plan, and starts nothing.
func previewEvolution(ctx context.Context, o evolve.Options, asJSON bool) error {
	outlook, err := evolve.Preview(ctx, o)
	if err != nil {
		return err
	}
	return failed(printResult(outlook, asJSON, func(outlook *evolve.Outlook) {
		for _, line := range outlookLines(outlook) {
			printSafely("%s", line)
		}
		if file := splitsFileOf(outlook); file != "" {
			fmt.Printf("\nThat splits.yaml:\n\n%s", text.EscapeBlock(file))
		}
		if o.SkipUnsupported {
			fmt.Println("\nWith --skip-unsupported, more tasks may be left out once their images and oracles are tried.")
		}
		fmt.Println("\nNothing was started: no harness was built, and no image or oracle was tried.")
	}))
}

// announceOutlook prints the plan of an evolution that is about to start.
func announceOutlook(o *evolve.Outlook) {
	for _, line := range outlookLines(o) {
		note(line)
	}
	if splitsFileOf(o) != "" {
		note("--dry-run prints that splits.yaml, and spends nothing.")
	}
}

// reviseOutlook tells what --max-cost buys, once the seed has shown what a trial costs. It prints only what the first outlook did not.
func reviseOutlook(e *evolve.Evolution, first *evolve.Outlook) {
	revised, err := e.Outlook()
	if err != nil || revised.Budget == first.Budget { // The first outlook has read the same files, and the search does not need this one.
		return
	}
	note(revised.Budget)
	for _, warning := range revised.Warnings {
		if !slices.Contains(first.Warnings, warning) {
			note("Warning: " + warning)
		}
	}
	for _, advice := range revised.Advice {
		if strings.HasPrefix(advice.Flags, "--max-cost") {
			note("  On a resume, " + advice.String())
		}
	}
}

func outlookLines(o *evolve.Outlook) []string {
	lines := []string{o.Summary, o.Budget}
	if r := o.Resumed; r != nil {
		line := fmt.Sprintf("Resuming after %s and about %s", plural(r.Proposals, "proposal"), plural(r.Trials, "trial"))
		if r.Spent != nil && *r.Spent > 0 {
			line += fmt.Sprintf(", which cost %v", *r.Spent)
		}
		lines = append(lines, line+".")
	}
	for _, warning := range o.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	if len(o.Advice) > 0 {
		lines = append(lines, "To do better:")
	}
	for _, advice := range o.Advice {
		lines = append(lines, "  "+advice.String())
	}
	return lines
}

func splitsFileOf(o *evolve.Outlook) string {
	if i := slices.IndexFunc(o.Advice, func(a planning.Advice) bool { return a.SplitsFile != "" }); i >= 0 {
		return o.Advice[i].SplitsFile
	}
	return ""
}
