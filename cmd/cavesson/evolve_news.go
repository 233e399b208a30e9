package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// newsSince returns a line for each thing that happened between two states and that the operator should know. The lines hold others'
// text, so print them with [safeLine].
func newsSince(before, now *evolution.State) (lines []string) {
	for _, c := range now.Candidates {
		was := &evolution.Candidate{Status: evolution.Proposing}
		if c.Number < len(before.Candidates) {
			was = before.Candidates[c.Number]
		}
		if c.Number > 0 && c.Origin != evolution.Mixed {
			lines = append(lines, newsOfChange(was, c)...)
		}
		if c.ValidationFault != "" && was.ValidationFault == "" {
			lines = append(lines, describeValidationFault(c))
		}
	}
	if now.Incumbent != before.Incumbent {
		lines = append(lines, describeLeader(now))
	}
	return lines
}

func newsOfChange(was, c *evolution.Candidate) (lines []string) {
	if was.Status == evolution.Proposing && c.Status != evolution.Proposing {
		lines = append(lines, fmt.Sprintf("%s, from %s: %s", c.Label(), evolution.Label(*c.Parent), describeChange(c)))
	}
	// A change that is near the lead can gain and lose it often, so tell only of its first result, and of its end.
	isFirstResult := hasResult(c) && !hasResult(was)
	isNewlyOut := hasResult(c) && c.Status != was.Status && (c.Status == evolution.Refused || c.Status == evolution.Lost)
	if !isFirstResult && !isNewlyOut {
		return lines
	}
	line := c.Label() + ": " + c.Outcome()
	if c.Status == evolution.NotPromoted && !c.Ungradable { // That is no verdict yet, since none leads before its validation trials.
		line = c.Label() + ": its first trials are in"
		if len(c.Flags) > 0 {
			line += "; flagged " + strings.Join(c.Flags, ", ")
		}
	}
	if c.Worth != nil {
		line += fmt.Sprintf("; so far %v", c.Worth)
	}
	return append(lines, line)
}

// hasResult reports whether a candidate's first trials have been weighed, or it will have none.
func hasResult(c *evolution.Candidate) bool {
	return c.Status == evolution.Refused || c.Status == evolution.Duplicate || c.Status.Settled() && c.Worth != nil
}

// describeChange says in a short line what a candidate's own change is meant to do.
func describeChange(c *evolution.Candidate) string {
	if c.Origin == evolution.Merged {
		return "the proposer's merge of " + evolution.Label(c.Merges)
	}
	return cmp.Or(excerpt(c.Hypothesis), "the proposer gave no hypothesis")
}

func describeValidationFault(c *evolution.Candidate) string {
	return fmt.Sprintf("%s failed on a validation task, which the proposer is not told: %s", c.Label(), excerpt(c.ValidationFault))
}

func describeLeader(s *evolution.State) string {
	if s.Incumbent == 0 {
		return "The seed leads."
	}
	c := s.Candidates[s.Incumbent]
	line := c.Label() + " leads"
	if len(c.Changes) > 1 || c.Origin == evolution.Mixed {
		line += ", with " + evolution.JoinLabels(c.Changes, "+")
	}
	if c.Standing != nil {
		line += fmt.Sprintf(": %v against the seed", c.Standing)
	}
	return line + "."
}

// changeLines returns at most limit lines on the changes: those kept, then those in doubt, and then, if withDropped, those dropped.
// Within each group, the newest comes first.
func changeLines(s *evolution.State, limit int, withDropped bool) (lines []string) {
	var unlisted []string
	for _, prospect := range []evolution.Prospect{evolution.Kept, evolution.InDoubt, evolution.Dropped} {
		more := 0
		for _, c := range slices.Backward(s.Candidates) {
			switch {
			case s.ProspectOf(c) != prospect || c.Status == evolution.Proposing:
			case len(lines) >= limit-1 || prospect == evolution.Dropped && !withDropped:
				more++
			default:
				lines = append(lines, changeLine(c, prospect))
			}
		}
		if more > 0 {
			unlisted = append(unlisted, fmt.Sprint(more, " ", prospect))
		}
	}
	if unlisted != nil {
		lines = append(lines, "  Not listed: "+strings.Join(unlisted, ", "))
	}
	return lines
}

func changeLine(c *evolution.Candidate, prospect evolution.Prospect) string {
	worth := either(hasResult(c), string(c.Status), "being measured")
	if w := c.Worth; w != nil {
		worth = fmt.Sprintf("%12s pts, cost %s", w.Reward.Points(), w.Cost.Percent())
	}
	return fmt.Sprintf("  %-4s %-8s %-35s %.70s", c.Label(), prospect, worth, describeChange(c))
}

// excerpt returns the start of others' text as one line. It redacts before it cuts, so that no part of a secret is left.
func excerpt(content string) string {
	const most = 200
	runes := []rune(strings.Join(strings.Fields(secrets.Redact(content)), " "))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

func safeLine(line string) string { return text.EscapeLine(secrets.Redact(line)) }
