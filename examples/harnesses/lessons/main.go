// Lessons has a model draw one short lesson from each training episode that fell short, and gives each later episode the
// lessons of the most similar tasks. The idea is from Meta-Harness's memory systems. Run it with --learn episodes.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const (
	nearest     = 3
	lessonBytes = 400
	taskBytes   = 600
	logBytes    = 30_000
)

const request = `An agent fell short on the task in the log below. Write one lesson, of at most two sentences, that would help it on
similar tasks. Do not give this task's answer.`

func init() {
	harness.Needs(harness.EffectModel)
	harness.OnLearn(learn)
	harness.OnStart(remind)
}

// The memory has a line for each lesson: its task, a tab, and its text.
func learn(l *harness.Learn) {
	memory := l.Memory
	for _, e := range l.Examples {
		if e.Episode == nil || e.Episode.Reward >= 1 {
			continue
		}
		lesson, err := harness.Ask(request + "\n\n" + render(e.Episode.Messages))
		if err != nil {
			l.Note("no lesson: " + err.Error())
			continue
		}
		line := oneLine(e.Instruction, taskBytes) + "\t" + oneLine(lesson, lessonBytes) + "\n"
		if len(memory)+len(line) <= l.MaxMemoryBytes {
			memory += line
		}
	}
	l.Keep(memory)
}

func remind(s *harness.Start) {
	type scored struct {
		text string
		near float64
	}
	var lessons []scored
	wanted := words(s.Instruction)
	for line := range strings.Lines(s.Memory) {
		task, text, _ := strings.Cut(line, "\t")
		if near := overlap(wanted, words(task)); near > 0 {
			lessons = append(lessons, scored{text, near})
		}
	}
	slices.SortStableFunc(lessons, func(a, b scored) int { return cmp.Compare(b.near, a.near) })
	var list string
	for _, l := range lessons[:min(len(lessons), nearest)] {
		list += "- " + l.text
	}
	if list != "" {
		s.AppendSystem("Lessons from similar tasks:\n" + list)
	}
}

// render keeps the end of a long log, where things went wrong.
func render(messages []harness.Message) string {
	var log strings.Builder
	for _, m := range messages {
		if m.Text != "" {
			fmt.Fprintf(&log, "%v: %s\n", m.Role, m.Text)
		}
		for _, c := range m.ToolCalls {
			fmt.Fprintf(&log, "ran: %s\n", cmp.Or(c.Command, c.Name+" "+c.Arguments))
		}
		for _, r := range m.ToolResults {
			fmt.Fprintf(&log, "got: %s\n", r.Output)
		}
	}
	return log.String()[max(0, log.Len()-logBytes):]
}

func oneLine(text string, most int) string {
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}

func words(text string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		set[word] = true
	}
	return set
}

// overlap is the share of all the words that both sets hold.
func overlap(a, b map[string]bool) float64 {
	both := 0
	for word := range b {
		if a[word] {
			both++
		}
	}
	return float64(both) / float64(max(len(a)+len(b)-both, 1))
}

func main() {}
