package trial

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A try after a failed grading keeps the step that it had copied, and shares no more.
func TestATrialThatPlaysAStepAloneIsNoLongerACopy(t *testing.T) {
	t.Parallel()
	tree := files.Tree{
		"task.toml": []byte("[[steps]]\nname = 'a'\n[[steps]]\nname = 'b'\n"), "tests/test.sh": []byte(wantsDone),
		"steps/a/instruction.md": []byte("Work."), "steps/b/instruction.md": []byte("Work."),
	}
	dir := t.TempDir() + "/trial"
	dieBeforeTheGrade(t, newTrial(t, tree, "touch done"), dir)
	last := ReadJournal(dir)
	last.Result.From, last.Receipt.From = &Origin{Whole: true, Step: 1}, &Origin{Whole: true, Step: 1}
	next := newTrial(t, tree, "true")
	next.Begin()
	next.ResumeAfter(EarlierTries{Count: 1, Discarded: 1, Played: last})
	run(t, next, dir)
	if from := *stored(dir).From; from.Whole || from.Step != 2 || from != *next.Receipt.From {
		t.Errorf("the result has %+v, and the receipt %+v", from, next.Receipt.From)
	}
}
