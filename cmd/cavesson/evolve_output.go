package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func executeEvolution(ctx context.Context, o evolve.Options, asJSON bool) error {
	progress := &evolveProgress{board: board{to: os.Stderr}}
	e, err := evolve.Open(ctx, o)
	if err != nil {
		return err
	}
	outlook, err := e.Outlook()
	if err != nil {
		return errors.Join(err, e.Close())
	}
	announceOutlook(outlook)
	progress.start(outlook)
	revise := sync.OnceFunc(func() { reviseOutlook(e, outlook) })
	e.Watch = func(p evolve.Progress) {
		if p.State.Candidates[0].Training != nil {
			revise()
		}
		progress.update(p)
	}

	// An interrupt is answered at once, since a second one ends the process without waiting for the trials to stop.
	sayHowToResume := sync.OnceFunc(func() {
		progress.stop()
		printHowToResume(os.Stderr, progress.standing(), ctx.Err() != nil, os.Args)
	})
	stopWaiting := context.AfterFunc(ctx, sayHowToResume)
	summary, err := e.Execute(ctx)
	stopWaiting()
	progress.stop()
	if err := errors.Join(err, e.Close()); err != nil {
		if summary.Candidates[0].Status != evolution.Refused { // A seed that is refused needs a new folder.
			sayHowToResume()
		}
		return failed(err)
	}
	return failed(printResult(summary, asJSON, printEvolution))
}

func printEvolution(s *evolve.Summary) {
	printCandidates(s.State)
	fmt.Println()
	for _, c := range s.Candidates {
		if s.ProspectOf(c) == evolution.Kept && c.Origin != evolution.Merged {
			printSafely("Kept %s: %s", c.Label(), describeChange(c))
		}
		if c.ValidationFault != "" {
			printSafely("%s", describeValidationFault(c))
		}
	}
	printSafely("%s", cmp.Or(s.Advice, "The search stopped at its limit on "+s.StoppedBy+"."))
	printSafely("%s", s.Verdict)
	if s.Scripted {
		fmt.Println(runfolder.ScriptedNotice)
	} else if s.Spent != nil {
		fmt.Printf("The evolution cost %v.\n", *s.Spent)
	}
	printSafely("%s", describeResultFolder(s))
}

func printSafely(format string, args ...any) {
	fmt.Println(safeLine(fmt.Sprintf(format, args...)))
}

// printCandidates prints the closing table, which leaves out the mixes that only served to gather evidence.
func printCandidates(s *evolution.State) {
	var rows [][]string
	for _, c := range s.Candidates {
		if !c.IsProbe() {
			rows = append(rows, candidateRow(s, c))
		}
	}
	printTable(5, []string{"candidate", "parent", "status", "change", "flags", "training", "reward", "cost", "trials", "doubtful", "discarded"}, rows)
	var notes []string
	if slices.ContainsFunc(s.Candidates, func(c *evolution.Candidate) bool { return c.Worth != nil }) {
		notes = append(notes, "Reward (in points) and cost are what each change adds, with 95% intervals. The search chose by them, so they are no test.")
	}
	if slices.ContainsFunc(rows, func(row []string) bool { return strings.HasPrefix(row[5], "~") }) {
		notes = append(notes, "A training mean with ~ covers only some of the trials, so do not compare it with the others.")
	}
	if probes := len(s.Candidates) - len(rows); probes > 0 {
		notes = append(notes, fmt.Sprintf("Not listed: %s of these changes that only served to measure them.", english.Plural(probes, "mix", "")))
	}
	if slices.ContainsFunc(s.Candidates, func(c *evolution.Candidate) bool { return c.Doubtful() > 0 }) {
		notes = append(notes, "The means count each doubtful pass as 0.")
	}
	if notes != nil {
		fmt.Println("\n" + strings.Join(notes, "\n"))
	}
}

func candidateRow(s *evolution.State, c *evolution.Candidate) []string {
	parent, change, training, reward, cost, trials := "-", "-", "-", "-", "-", "-"
	if c.Parent != nil {
		parent, change = evolution.Label(*c.Parent), s.Fate(c)
	}
	if c.Origin == evolution.Mixed {
		change = "a mix of " + evolution.JoinLabels(c.Changes, "+")
	}
	if t := c.Training; t != nil {
		training = either(t.Whole, "", "~") + compare.Number(&t.Mean)
	}
	if w := c.Worth; w != nil && c.Origin != evolution.Mixed {
		reward, cost, trials = w.Reward.Points(), w.Cost.Percent(), fmt.Sprint(w.Trials)
	}
	return []string{
		c.Label(), parent, string(c.Status), change, strings.Join(c.Flags, " "), training, reward, cost, trials,
		fmt.Sprint(c.Doubtful()), fmt.Sprint(c.Discarded()),
	}
}

// describeResultFolder says what the folder named winner holds. It calls that a winner only if it won the final test.
func describeResultFolder(s *evolve.Summary) string {
	folder, label := filepath.Join(s.Out, "winner"), evolution.Label(s.Incumbent)
	switch {
	case s.Gain:
		return fmt.Sprintf("The winner, %s, is in %s", label, folder)
	case s.Incumbent == 0:
		return "The seed, unchanged, is in " + folder
	case s.NoHoldout:
		return fmt.Sprintf("The search's choice, %s, has met no unseen task. It is in %s", label, folder)
	}
	if o := s.CurrentOpening(); o != nil && o.Analysis != nil && len(o.Analysis.Comparisons) > 0 && o.Analysis.Comparisons[0].Finding == compare.Worse {
		return fmt.Sprintf("The search's choice, %s, scored worse than the seed in the test. It is in %s", label, folder)
	}
	return fmt.Sprintf("The search's choice, %s, was not confirmed by the test. It is in %s", label, folder)
}
