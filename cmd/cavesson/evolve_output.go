package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func executeEvolution(ctx context.Context, o evolve.Options, asJSON bool) error {
	e, err := evolve.Open(ctx, o)
	if err != nil {
		return err
	}
	note(e.Outlook())
	summary, err := e.Execute(ctx)
	if err := errors.Join(err, e.Close()); err != nil {
		return failed(err)
	}
	return failed(printResult(summary, asJSON, printEvolution))
}

func printEvolution(s *evolve.Summary) {
	var rows [][]string
	for _, c := range s.Candidates {
		parent, training, validation := "-", "-", "-"
		if c.Parent != nil {
			parent = s.Candidates[*c.Parent].Label()
		}
		if t := c.Training; t != nil {
			training = compare.Number(&t.Mean) + either(t.Whole, "", " (partial)")
		}
		if v := c.Validation; v != nil {
			validation = compare.Number(&v.Mean) + " to " + compare.Number(&v.Rival)
		}
		rows = append(rows, []string{
			c.Label(), parent, string(c.Status), strings.Join(c.Flags, " "), training, validation,
			fmt.Sprint(c.Doubtful()), fmt.Sprint(c.Discarded()),
		})
	}
	printTable(4, []string{"candidate", "parent", "status", "flags", "training", "validation", "doubtful", "discarded"}, rows)
	if slices.ContainsFunc(s.Candidates, func(c *evolution.Candidate) bool { return c.Doubtful() > 0 }) {
		fmt.Println("\nThe means count each doubtful pass as 0.")
	}
	fmt.Printf("\nThe search stopped at its limit on %s.\n%s\n", s.StoppedBy, text.EscapeLine(s.Verdict))
	if s.Scripted {
		fmt.Println(runfolder.ScriptedNotice)
	} else if s.Spent != nil {
		fmt.Printf("It cost %v.\n", *s.Spent)
	}
	fmt.Printf("The winner, %s, is in %s\n", s.Candidates[s.Incumbent].Label(), text.EscapeLine(secrets.Redact(s.Out+"/winner")))
}
