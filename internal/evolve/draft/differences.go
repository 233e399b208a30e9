package draft

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
)

// writeDifferences counts the differences in the episodes of one kind, failing or passing, and gives a few examples.
func writeDifferences(b *strings.Builder, kind string, episodes []reviewed) {
	if len(episodes) == 0 {
		fmt.Fprintf(b, "\nThere are no %s episodes.\n", kind)
		return
	}
	differing := slices.DeleteFunc(slices.Clone(episodes), func(e reviewed) bool { return e.First == nil })
	fmt.Fprintf(b, "\nIt differs in %d of the %d %s episodes.\n", len(differing), len(episodes), kind)
	counts := map[string]int{}
	for _, e := range differing {
		for kind, n := range e.Kinds {
			counts[kind] += n
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(b, "  In all, it %s %s.\n", kind, english.Plural(counts[kind], "time", ""))
	}
	var examples []string
	names := map[string][]string{} // For each example, the episodes that it is true of.
	for _, e := range differing {
		example := e.example()
		if names[example] == nil {
			examples = append(examples, example)
		}
		names[example] = append(names[example], nameOf(e.Trial))
	}
	for _, example := range examples[:min(len(examples), maxExamples)] {
		fmt.Fprintf(b, "- %s: %s\n", listOf(names[example]), example)
	}
}

// example tells of the episode's first difference, and of the next one that is of another kind.
func (e reviewed) example() string {
	s := "first " + actText(e.First)
	if e.Next != nil {
		s += "; then " + actText(e.Next)
	}
	if e.Log != "" {
		s += fmt.Sprintf("; it logged %q", e.Log)
	}
	return s
}

func actText(a *replay.Act) string {
	s := placeOf(a) + ", it " + a.Kind
	if a.Text != "" {
		s += fmt.Sprintf(": %q", a.Text)
	}
	return s
}

func listOf(names []string) string {
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
	}
	return strings.Join(names, ", ")
}

func nameOf(t eval.Trial) string {
	return fmt.Sprintf("%s (repetition %d)", text.EscapeLine(t.Task), t.Rep)
}

func placeOf(a *replay.Act) string {
	place := fmt.Sprintf("at %v", a.Hook)
	if a.Turn > 0 {
		place += fmt.Sprint(" in turn ", a.Turn)
	}
	if a.Attempt > 0 {
		place += fmt.Sprint(" of attempt ", a.Attempt)
	}
	if a.Step > 0 {
		place += fmt.Sprint(" of step ", a.Step)
	}
	if a.Command != "" {
		place += fmt.Sprintf(", on %q", a.Command)
	}
	return place
}
