package records

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// These limits keep a contrast to about 4,000 tokens, and the work for each proposal to a few traces.
const (
	maxContrasts         = 16
	maxContrastTextBytes = 500
	maxContrastSideBytes = 6000
	maxContrastDiffBytes = 1500
)

// A played is a trial with its candidate.
type played struct {
	*evolution.Candidate
	trial eval.Trial
}

// A pair is two trials with different rewards, of one task if there are such.
type pair struct {
	worse, better played
	distance      int // Lower is more telling.
}

func contrastFile(task string) string { return folderOf(task) + ".txt" }

// trialsByTask returns all the trials in the history, by the name of their task.
func (s *Store) trialsByTask(state *evolution.State) map[string][]played {
	byTask := map[string][]played{}
	for _, c := range s.listed(state) {
		for _, t := range s.trialsOf(c) {
			byTask[t.Task] = append(byTask[t.Task], played{c, t})
		}
	}
	return byTask
}

// contrasts sets a worse and a better trial side by side for each of the most telling tasks.
func (s *Store) contrasts(byTask map[string][]played, parent *evolution.Candidate) files.Tree {
	var pairs []pair
	for _, t := range s.Tasks {
		if p, ok := choosePair(byTask[t.Name], parent); ok {
			pairs = append(pairs, p)
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.distance - b.distance })
	pairs = s.pairsAcrossTasks(pairs, byTask, parent)
	tree := files.Tree{}
	for _, p := range pairs[:min(len(pairs), maxContrasts)] {
		tree[contrastFile(p.worse.trial.Task)] = []byte(s.contrastText(p))
	}
	return tree
}

// choosePair picks the failure of the candidate that is most like the parent, and the best trial that is most like that failure.
func choosePair(all []played, parent *evolution.Candidate) (p pair, ok bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(x played) bool { return x.trial.Trace == "" })
	if len(all) == 0 {
		return p, false
	}
	top := *slices.MaxFunc(all, byScore).trial.Score
	worse := slices.DeleteFunc(slices.Clone(all), func(x played) bool { return *x.trial.Score == top })
	if len(worse) == 0 {
		return p, false
	}
	p.worse = slices.MinFunc(worse, func(a, b played) int {
		return cmp.Or(distance(a.Candidate, parent)-distance(b.Candidate, parent), byScore(a, b))
	})
	// Trials of one repetition share their episode until a harness acts, so that where they part is no accident.
	unlike := func(x played) int {
		if x.trial.Rep == p.worse.trial.Rep {
			return distance(x.Candidate, p.worse.Candidate) - 3
		}
		return distance(x.Candidate, p.worse.Candidate)
	}
	best := slices.DeleteFunc(slices.Clone(all), func(x played) bool { return *x.trial.Score != top })
	p.better = slices.MinFunc(best, func(a, b played) int { return unlike(a) - unlike(b) })
	p.distance = distance(p.worse.Candidate, parent)
	return p, true
}

// distance is 0 for a candidate and itself, and otherwise 1 more than the number of changes that only one of the two has.
func distance(a, b *evolution.Candidate) int {
	if a.Number == b.Number {
		return 0
	}
	return 1 + len(onlyIn(a, b)) + len(onlyIn(b, a))
}

func onlyIn(a, b *evolution.Candidate) []int {
	return slices.DeleteFunc(slices.Clone(a.Changes), func(change int) bool { return slices.Contains(b.Changes, change) })
}

func (s *Store) contrastText(p pair) string {
	sides, names := []played{p.worse, p.better}, []string{"WORSE", "BETTER"}
	steps := [][]episode.Part{stepsOf(p.worse.trial), stepsOf(p.better.trial)}
	step := min(len(steps[0]), len(steps[1])) - 1 // The last that both reached.
	var b strings.Builder
	var read []*transcript.Transcript
	for i, side := range sides {
		fmt.Fprintf(&b, "[%s: %s, %s]\n[all of it: /%s]\n", names[i], side.Label(), summary(side.trial), transcriptFile(side.Candidate, side.trial, steps[i][step]))
		read = append(read, readTranscript(steps[i][step]))
	}
	isOneTask := p.worse.trial.Task == p.better.trial.Task
	if p.worse.Number != p.better.Number {
		fmt.Fprintf(&b, "[changes that only the worse has: %s; only the better: %s]\n",
			Labels(onlyIn(p.worse.Candidate, p.better.Candidate)), Labels(onlyIn(p.better.Candidate, p.worse.Candidate)))
	} else if isOneTask {
		b.WriteString("[the harness is the same, so they differ by chance]\n")
	}
	from := "its start"
	if isOneTask {
		shared := sharedReplies(read[0], read[1])
		fmt.Fprintf(&b, "[they part at reply %d of the model; before that it made the same calls in both]\n", shared+1)
		from, read[0], read[1] = "just before they part", fromReply(read[0], shared), fromReply(read[1], shared)
	} else {
		fmt.Fprintf(&b, "[no trial of this task did better, so the better is of %q, whose instruction and commands are most alike]\n", p.better.trial.Task)
	}
	for i, side := range sides {
		fmt.Fprintf(&b, "\n[===== %s, from %s]\n", names[i], from)
		b.WriteString(read[i].Text(maxContrastTextBytes, maxContrastSideBytes))
		b.WriteString(firstLines(s.task(side.trial.Task).changesText(steps[i][step].Dir), maxContrastDiffBytes))
	}
	return b.String()
}

func stepsOf(t eval.Trial) []episode.Part {
	return slices.DeleteFunc(parts(t), func(p episode.Part) bool { return p.Attempt > 0 })
}

func replies(t *transcript.Transcript) []*transcript.Entry {
	return slices.DeleteFunc(slices.Clone(t.Entries), func(e *transcript.Entry) bool { return e.Kind != transcript.Reply })
}

// sharedReplies counts the replies at the start of two episodes that make the same calls, or make none and say the same.
func sharedReplies(a, b *transcript.Transcript) (n int) {
	sameCall := func(x, y *transcript.Call) bool {
		return x.Name == y.Name && cmp.Or(x.Command, x.Arguments) == cmp.Or(y.Command, y.Arguments)
	}
	for x, y := replies(a), replies(b); n < min(len(x), len(y)); n++ {
		if !slices.EqualFunc(x[n].Calls, y[n].Calls, sameCall) || len(x[n].Calls) == 0 && x[n].Text != y[n].Text {
			break
		}
	}
	return n
}

// fromReply returns the episode from its nth reply on, counted from 1, and before that only what the harness touched.
func fromReply(t *transcript.Transcript, n int) *transcript.Transcript {
	start := 0
	if n > 0 {
		start = slices.Index(t.Entries, replies(t)[n-1])
	}
	rest := *t
	rest.Entries = nil
	for i, e := range t.Entries {
		touched := e.Hook != 0 && e.Kind != transcript.Log && e.Kind != transcript.Note || slices.ContainsFunc(e.Calls, func(c *transcript.Call) bool {
			return c.Denied || c.Answered || c.Rewritten != nil || c.Original != nil
		})
		if touched || i >= start && e.Kind != transcript.Prompt {
			rest.Entries = append(rest.Entries, e)
		}
	}
	return &rest
}

// firstLines returns as many whole lines as fit in maxBytes.
func firstLines(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	return s[:strings.LastIndexByte(s[:maxBytes], '\n')+1] + "[the rest is in the episode's .changes file]\n"
}
