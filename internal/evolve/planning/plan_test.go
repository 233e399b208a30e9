package planning

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func setupOf(train, validation, test int) Setup {
	s := Setup{Tasks: Counts{train, validation, test}, Reps: 2, TestReps: 2, Iterations: 10, Trials: Trials{40, 800, 4 * test}, Division: &Division{}}
	for i := range train + validation + test {
		s.Division.Chosen = append(s.Division.Chosen, fmt.Sprint("task-", i))
	}
	return s
}

func TestTheAdvisedSeedGivesTheSplitThatItPromises(t *testing.T) {
	t.Parallel()
	s := setupOf(21, 9, 6)
	p := New(s)
	var seed uint64
	_, err := fmt.Sscanf(p.Advice[0].Flags, "--split-seed %d", &seed)
	check(t, err)
	splits, err := task.Splits(t.TempDir(), s.Division.Chosen, seed)
	check(t, err)
	var got Counts
	for _, split := range splits {
		*got.of(split)++
	}
	if !p.Hopeless || p.Shows != nil || got.Test != 14 || !strings.Contains(p.Advice[0].Text, got.String()) {
		t.Errorf("the seed gives %v: %+v", got, p)
	}
}

func TestAdviceIsGivenOnlyWhereItCanBeFollowed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit         func(*Setup)
		says, avoids string
	}{
		"more repetitions": {func(*Setup) {}, "--test-reps 4 takes 288 test trials in place of 144", "validation task"},
		"followed":         {func(s *Setup) { s.TestReps = 4 }, "19 points or more", "--"},
		"begun":            {func(s *Setup) { s.Begun = true }, "--test-reps 4 takes", "--split-seed"},
		"tested":           {func(s *Setup) { s.Begun, s.Tested = true, true }, "in a new evolution", "test trials"},
		"own test folder":  {func(s *Setup) { s.Division = nil }, "--test-reps 4 takes", "--split-seed"},
		"cost":             {func(s *Setup) { s.LowestCost, s.TestReps = true, 4 }, "no worse within 5 points", "true gain"},
		"few to select on": {func(s *Setup) { s.Tasks.Train, s.Tasks.Validation = 105, 3 }, "With 3 validation tasks", "--max-trials"},
		"few trials":       {func(s *Setup) { s.Trials.Search = 100 }, "--max-trials 504 gives each proposal 32 trials. So does --iterations 3", "hardly"},
		"cost unknown":     {func(s *Setup) { s.Trials.Search, s.MaxCost = 100, 288*budget.Dollar }, "if a trial costs up to $0.50", "--max-trials"},
		"cost too low":     {func(s *Setup) { s.MaxCost, s.TrialCost = 250*budget.Dollar, budget.Dollar }, "--max-cost 577 gives", "--max-trials 504"},
		"tiny":             {func(s *Setup) { *s = setupOf(1, 1, 1) }, "no gain can be shown", "--split-seed"},
	} {
		s := setupOf(72, 36, 36)
		c.edit(&s)
		p := New(s)
		if all := fmt.Sprint(p.Summary, p.Budget, p.Warnings, p.Advice); !strings.Contains(all, c.says) || strings.Contains(all, c.avoids) {
			t.Errorf("%s: %s", name, all)
		}
	}
}
