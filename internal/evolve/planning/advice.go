package planning

import (
	"fmt"
	"sort"

	"github.com/dustin/go-humanize"
)

// mostReps is the most repetitions to advise. Beyond it, nearly all of the noise is between tasks.
const mostReps = 10

// usefulReps returns the fewest repetitions that suffice for a test on this many tasks. If none do, it returns the number after which
// one more gains less than a point. That is never less than the setup has.
func (s Setup) usefulReps(tasks int) int {
	for reps := s.TestReps; reps <= mostReps; reps++ {
		if s.suffices(tasks, reps) {
			return reps
		}
	}
	if s.shows(tasks, mostReps) >= 1 {
		return s.TestReps
	}
	reps := s.TestReps
	for reps < mostReps && (s.shows(tasks, reps) >= 1 || s.shows(tasks, reps)-s.shows(tasks, reps+1) >= 0.01) {
		reps++
	}
	return reps
}

// moreReps advises a higher --test-reps, if that helps. It does not once the test has been seen, since to go on until a test passes
// makes false gains more likely.
func (s Setup) moreReps() []Advice {
	reps := s.usefulReps(s.Tasks.Test)
	if s.Tested || reps == s.TestReps {
		return nil
	}
	return []Advice{{Flags: fmt.Sprint("--test-reps ", reps), Text: s.outcome(s.Tasks.Test, reps)}}
}

// betterSplit advises another division of the same tasks, if one is better, with the repetitions that suit it.
func (s Setup) betterSplit() []Advice {
	if s.Division == nil || s.Begun {
		return nil
	}
	advice, counts := s.Division.closestTo(s.idealCounts())
	testImproves := !s.suffices(s.Tasks.Test, s.TestReps) && s.shows(counts.Test, mostReps) < s.shows(s.Tasks.Test, mostReps)
	selectionImproves := s.Tasks.Validation < fewestValidationTasks && counts.Validation > s.Tasks.Validation &&
		(counts.Test >= s.Tasks.Test || s.suffices(counts.Test, s.TestReps))
	if !testImproves && !selectionImproves {
		return nil
	}
	reps := s.usefulReps(counts.Test)
	if reps > s.TestReps && advice.Flags != "" {
		advice.Flags += " "
	}
	if reps > s.TestReps {
		advice.Flags += fmt.Sprint("--test-reps ", reps)
	}
	advice.Text = fmt.Sprintf("gives %v, and %s", counts, s.outcome(counts.Test, reps))
	return []Advice{advice}
}

// idealCounts gives the test as many tasks as it needs, from a quarter to 40% of them, and validation a quarter. Training has the rest.
func (s Setup) idealCounts() Counts {
	all := s.Tasks.Train + s.Tasks.Validation + s.Tasks.Test
	quarter := (all + 2) / 4
	test := min(max(s.tasksNeeded(s.TestReps), quarter), (2*all+2)/5)
	return Counts{Train: all - quarter - test, Validation: quarter, Test: test}
}

// tasksNeeded returns the fewest test tasks that suffice.
func (s Setup) tasksNeeded(reps int) int {
	const plenty = 4096
	return sort.Search(plenty, func(tasks int) bool { return s.suffices(tasks, reps) })
}

func (s Setup) moreTasks() Advice {
	const someReps = 5
	tasks := s.tasksNeeded(s.TestReps)
	text := fmt.Sprintf("With %s test tasks, the test %s.", comma(tasks), s.describe(tasks, s.TestReps))
	if s.TestReps < someReps {
		text += fmt.Sprintf(" With --test-reps %d, %d are enough.", someReps, s.tasksNeeded(someReps))
	}
	text += " Add tasks, or give the test a folder of its own with --test-tasks"
	if s.Begun {
		text += ", in a new evolution"
	}
	return Advice{Text: text + "."}
}

func (s Setup) outcome(tasks, reps int) string {
	return fmt.Sprintf("takes %s test trials in place of %s. The test then %s.",
		comma(2*tasks*reps), comma(2*s.Tasks.Test*s.TestReps), s.describe(tasks, reps))
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// String returns the advice as a sentence or two, without the text of a splits file.
func (a Advice) String() string {
	switch {
	case a.SplitsFile != "" && a.Flags != "":
		return "Another splits.yaml, with " + a.Flags + ", " + a.Text
	case a.SplitsFile != "":
		return "Another splits.yaml " + a.Text
	case a.Flags != "":
		return a.Flags + " " + a.Text
	}
	return a.Text
}
