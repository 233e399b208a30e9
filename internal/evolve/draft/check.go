// Package draft writes what a proposer is told about the harness that it is editing: its decisions on recorded episodes, and its
// results in trials. The same inputs always give the same text, so that a resumed proposer can reuse the replies that it has paid for.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
)

// These bound the work of a check, and keep its text under about 10 KB.
const (
	maxEpisodes    = 200
	maxCheckTime   = time.Minute
	maxFaults      = 3
	maxExamples    = 5 // of the failing episodes, and again of the passing ones
	maxFaultLength = 600
	maxNames       = 10 // in a list of tasks or episodes
)

var errTimeIsUp = errors.New("the check's time is up")

// A Check holds what a draft decides on the recorded training episodes of a candidate, which is usually its parent.
type Check struct {
	parent   string
	learns   bool
	recorded int // the episodes that there are, of which those that the limits allow were reviewed
	episodes []reviewed
	unseen   []string // the training tasks of which no episode was reviewed
}

type reviewed struct {
	eval.Trial
	*replay.Review
}

func passed(t eval.Trial) bool { return *t.Score >= 1 }

// NewCheck replays m on the parent's trials. It spends nothing.
func NewCheck(ctx context.Context, m *host.Module, parent Parent) (*Check, error) {
	trials := parent.recorded()
	c := &Check{
		parent: parent.Harness, learns: slices.Contains(m.Manifest().Hooks, abi.HookLearn),
		recorded: len(trials), unseen: slices.Clone(parent.Tasks),
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxCheckTime, errTimeIsUp)
	defer cancel()
	for _, t := range trials[:min(len(trials), maxEpisodes)] {
		review, err := parent.review(ctx, t, m)
		if err != nil && errors.Is(context.Cause(ctx), errTimeIsUp) {
			break
		} else if err != nil {
			return nil, err
		}
		if review == nil {
			c.recorded--
			continue
		}
		c.episodes = append(c.episodes, reviewed{t, review})
		c.unseen = slices.DeleteFunc(c.unseen, func(task string) bool { return task == t.Task })
	}
	return c, nil
}

func (e reviewed) differs() bool { return e.First != nil || e.Fault != nil }

func (c *Check) where(keep func(reviewed) bool) []reviewed {
	return slices.DeleteFunc(slices.Clone(c.episodes), func(e reviewed) bool { return !keep(e) })
}

// TasksToTry returns the tasks on which a trial would tell the most: those on which the draft differs from its parent, and first
// those that the parent failed. It returns none if the draft is known to do what its parent does.
func (c *Check) TasksToTry() (tasks []string) {
	episodes := c.where(func(e reviewed) bool { return e.differs() || c.learns })
	slices.SortStableFunc(episodes, func(a, b reviewed) int { return cmp.Or(cmp.Compare(a.Rep, b.Rep), cmp.Compare(*a.Score, *b.Score)) })
	for _, e := range episodes {
		if !slices.Contains(tasks, e.Task) {
			tasks = append(tasks, e.Task)
		}
	}
	return tasks
}

// String returns the verdict in its first line, and then the evidence.
func (c *Check) String() string {
	var b strings.Builder
	b.WriteString(c.verdict() + "\n")
	if len(c.episodes) < c.recorded {
		fmt.Fprintf(&b, "Only %d of the %d episodes were replayed, to keep the check short.\n", len(c.episodes), c.recorded)
	}
	if len(c.unseen) > 0 && len(c.episodes) > 0 {
		fmt.Fprintf(&b, "No episode was replayed of these training tasks, so what it does on them is not known: %s.\n", text.EscapeLine(listOf(c.unseen)))
	}
	if c.learns {
		fmt.Fprintf(&b, "Its learn hook was fired only on samples. In the replay it had the memory of %s, if any.\n", c.parent)
	}
	c.writeFaults(&b)
	if len(c.where(func(e reviewed) bool { return e.First != nil })) > 0 {
		writeDifferences(&b, "failing", c.where(func(e reviewed) bool { return !passed(e.Trial) }))
		writeDifferences(&b, "passing", c.where(func(e reviewed) bool { return passed(e.Trial) }))
		b.WriteString("\nThe replay is exact up to an episode's first difference. After that a real episode would go another way, " +
			"so this does not show what reward the draft would get.\n")
		c.writeBlindSpots(&b)
	} else if logged := c.where(func(e reviewed) bool { return e.Log != "" }); len(logged) > 0 {
		fmt.Fprintf(&b, "In %s it logged %q.\n", nameOf(logged[0].Trial), logged[0].Log)
	}
	return b.String()
}

func (c *Check) verdict() string {
	var calls, blocked int
	for _, e := range c.episodes {
		calls, blocked = calls+e.Calls, blocked+e.Blocked
	}
	all := fmt.Sprintf("the %d recorded training episodes of %s", len(c.episodes), c.parent)
	faults, differing := len(c.where(func(e reviewed) bool { return e.Fault != nil })), len(c.where(reviewed.differs))
	hasSureFault := slices.ContainsFunc(c.episodes, func(e reviewed) bool { return e.Fault != nil && !e.AfterSample })
	switch {
	case len(c.episodes) == 0:
		return "It builds, and has no fault on the sample events. No recorded episode was replayed, so what it does is not known."
	case hasSureFault:
		return fmt.Sprintf("It builds, but it FAULTS in %d of %s. A trial with a fault scores 0, so mend that.", faults, all)
	case calls > 0 && blocked == calls:
		return fmt.Sprintf("It builds, but it lets NO command run: it blocks all %d tool calls in %s. The agent could do no work.", calls, all)
	case blocked > calls/2:
		return fmt.Sprintf("It builds, but it blocks MOST commands: %d of the %d tool calls in %s.", blocked, calls, all)
	case faults > 0:
		return fmt.Sprintf("It builds, but it MAY FAULT: it did in %d of %s, after a made-up reply to one of its effects.", faults, all)
	case differing == 0 && !c.learns && len(c.unseen) > 0:
		return fmt.Sprintf("It builds, but your change does NOT act in any of %s, which cover only some of the training tasks.", all)
	case differing == 0 && !c.learns:
		return fmt.Sprintf("It builds, but your change NEVER acts: in each of %s it does just what that did, so it would score the same.", all)
	}
	return fmt.Sprintf("It builds, and does something new in %d of %s.", differing, all)
}

// writeBlindSpots warns of what the replay cannot show of a draft that differs.
func (c *Check) writeBlindSpots(b *strings.Builder) {
	if len(c.where(func(e reviewed) bool { return e.AfterSample })) > 0 {
		b.WriteString("Your new effects were not run. They got made-up replies, so what the draft decides from a reply is made up too.\n")
	}
	if len(c.where(func(e reviewed) bool { return e.First != nil && e.First.Hook == abi.HookStart })) == len(c.episodes) {
		b.WriteString("It differs from the start of every episode, so the replay cannot tell on which tasks it matters. " +
			"If you try it, name tasks that have the failure that you mean to mend.\n")
	}
}

// writeFaults gives an example of each of the first few different faults.
func (c *Check) writeFaults(b *strings.Builder) {
	seen := map[string]bool{}
	for _, e := range c.episodes {
		if e.Fault == nil || seen[e.Fault.Text] || len(seen) == maxFaults {
			continue
		}
		seen[e.Fault.Text] = true
		fmt.Fprintf(b, "\nA fault in %s, %s:\n  %s\n", nameOf(e.Trial), placeOf(e.Fault), text.EscapeLine(fmt.Sprintf("%.*s", maxFaultLength, e.Fault.Text)))
		if e.AfterSample {
			b.WriteString("  Before that, it was given a made-up reply to an effect that the record has no answer to.\n")
		}
	}
}
