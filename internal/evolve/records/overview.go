package records

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// candidateList says what has been tried, and what became of it.
func (s *Store) candidateList(state *evolution.State, parent *evolution.Candidate) string {
	var b strings.Builder
	fmt.Fprintf(&b, "The working copy is %s. Its changes: %s.\n", parent.Label(), Labels(parent.Changes))
	fmt.Fprintf(&b, "The best so far is %s. Its changes: %s.\n", evolution.Label(state.Incumbent), Labels(state.Candidates[state.Incumbent].Changes))
	fmt.Fprintf(&b, "Tried, and not in the best: %s.\n", Labels(Dropped(state)))
	fmt.Fprintf(&b, "A change has the name of the candidate that made it, and its diff is /%s/NAME.diff.\n", changesDir)
	b.WriteString("promoted: its change is in the best. lost: its change clearly does harm. not_promoted: neither, so far.\n")
	for _, c := range s.listed(state) {
		if c.Parent == nil {
			continue
		}
		fmt.Fprintf(&b, "\n%s: %s; from %s", c.Label(), c.Status, evolution.Label(*c.Parent))
		if trials := s.trialsOf(c); len(trials) > 0 {
			fmt.Fprintf(&b, "; training trials: %d", len(trials))
			b.WriteString(against(trials, s.trialsOf(state.Candidates[*c.Parent])))
		}
		if c.Origin == evolution.Mixed {
			fmt.Fprintf(&b, "\nIt is a mix of the changes %s.\n", Labels(c.Changes))
			continue
		}
		b.WriteString("\n" + Hypothesis(state, c.Number, maxBriefBytes))
		if reason := publicReason(c); reason != "" {
			b.WriteString("Why it was not played:\n" + transcript.Quote(reason, maxBriefBytes))
		}
	}
	return b.String()
}

// against compares a candidate's trials with its parent's of the same task and repetition. It sets apart those in which the two shared
// one episode, since they say nothing of a change that had no occasion to act.
func against(own, parents []eval.Trial) string {
	type slot struct {
		task string
		rep  int
	}
	before, counts, idle := map[slot]eval.Trial{}, map[int]int{}, 0
	for _, t := range parents {
		before[slot{t.Task, t.Rep}] = t
	}
	for _, t := range own {
		if parent, ok := before[slot{t.Task, t.Rep}]; ok && t.Episode != "" && t.Episode == parent.Episode {
			idle++
		} else if ok {
			counts[cmp.Compare(*t.Score, *parent.Score)]++
		}
	}
	var s string
	if len(counts) > 0 {
		s = fmt.Sprintf("; against its parent, %d better, %d worse and %d the same", counts[1], counts[-1], counts[0])
	}
	if idle > 0 {
		s += fmt.Sprintf("; its change did not act in %d, which were its parent's very episodes", idle)
	}
	return s
}

func (s *Store) trialsOf(c *evolution.Candidate) []eval.Trial {
	return cmp.Or(s.written[c.Number], new(entry)).trials
}

// A sum adds up some trials.
type sum struct {
	reward        float64
	trials, calls int
	tokens        int64
}

func (s sum) with(t eval.Trial) sum {
	return sum{s.reward + *t.Score, s.trials + 1, s.calls + t.Usage.ModelCalls, s.tokens + t.Usage.Tokens()}
}

func (s sum) mean() float64 { return s.reward / float64(max(1, s.trials)) }

func (s sum) String() string {
	if s.trials == 0 {
		return "-"
	}
	return fmt.Sprintf("%.4g/%d", s.reward, s.trials)
}

// table has a row for each training task, the hardest first, and a column for each candidate that has played.
func (s *Store) table(state *evolution.State, parent *evolution.Candidate) string {
	columns := slices.DeleteFunc(s.listed(state), func(c *evolution.Candidate) bool { return len(s.trialsOf(c)) == 0 })
	byTask, cells, totals := map[string]sum{}, make([]map[string]sum, len(columns)), make([]sum, len(columns))
	for i, c := range columns {
		cells[i] = map[string]sum{}
		for _, t := range s.trialsOf(c) {
			byTask[t.Task], cells[i][t.Task], totals[i] = byTask[t.Task].with(t), cells[i][t.Task].with(t), totals[i].with(t)
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Each cell is the sum of the rewards / the trials. The working copy is %s, and the best so far %s.\n", parent.Label(), evolution.Label(state.Incumbent))
	b.WriteString("Candidates play different trials, so compare them along a row. One trial is often luck.\n\n")
	w := tabwriter.NewWriter(&b, 0, 0, 1, ' ', 0)
	row := func(name string, all any, cell func(column int) any) {
		fmt.Fprintf(w, "%s\t%v", name, all)
		for i := range columns {
			fmt.Fprintf(w, "\t%v", cell(i))
		}
		fmt.Fprintln(w)
	}
	row("task", "all", func(i int) any { return columns[i].Label() })
	tasks := slices.Clone(s.Tasks)
	slices.SortStableFunc(tasks, func(a, b *Task) int { return cmp.Compare(byTask[a.Name].mean(), byTask[b.Name].mean()) })
	for _, t := range tasks {
		row(folderOf(t.Name), byTask[t.Name], func(i int) any { return cells[i][t.Name] })
	}
	row("(all tasks)", "", func(i int) any { return totals[i] })
	row("(calls a trial)", "", func(i int) any { return totals[i].calls / totals[i].trials })
	row("(tokens a trial)", "", func(i int) any { return totals[i].tokens / int64(totals[i].trials) })
	_ = w.Flush() // A strings.Builder never fails.
	return b.String()
}
