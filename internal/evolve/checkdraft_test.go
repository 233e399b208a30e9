package evolve

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func TestCheckDraftCoversTasksThatTheParentHasNotPlayed(t *testing.T) {
	t.Parallel()
	const onlyOnB = `if strings.Contains(s.Instruction, "Seen b") { ` + careful + ` }`
	ctx := t.Context()
	e := must(Open(ctx, newToolRig(t).Options))
	defer e.Close()
	must(0, e.runSeed(ctx))

	// check makes a child of the seed that has played only the task a, and checks a draft of which that is the parent.
	check := func(parentBody, draftBody string) string {
		parent := &evolution.Candidate{Number: len(e.state.Candidates), Parent: new(0), Status: evolution.Proposing, Origin: evolution.Proposed}
		e.state.Candidates = append(e.state.Candidates, parent)
		must(0, e.admit(ctx, parent, files.Tree{"main.go": []byte(harness(parentBody))}))
		o := e.runOptions(task.Train, e.runName(parent, task.Train))
		o.Harnesses, o.Only = []string{e.moduleFile(parent.Number)}, []string{"a"}
		must(e.executeRun(ctx, task.Train, o))
		p := &proposerHooks{e: e, candidate: &evolution.Candidate{Parent: &parent.Number}}
		p.Dir = t.TempDir()
		must(0, files.Tree{"main.go": []byte(harness(draftBody))}.Write(p.Dir))
		return must(p.checkDraft(ctx))
	}

	// This parent does nothing on b, so the seed's episode there is as good as its own.
	got := check(strings.Replace(onlyOnB, "Seen b", "Seen z", 1), onlyOnB)
	expectIn(t, got, "something new in 1 of the 2", "- b (repetition 1): first at start")

	// This one would have gone another way on b, and that must not be taken for the draft's doing.
	got = check(careful, careful)
	expectIn(t, got, "does NOT act in any of the 1 recorded", "what it does on them is not known: b.")
}
