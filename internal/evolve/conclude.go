package evolve

import (
	"cmp"
	"context"
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// conclude compares the best candidate with the first seed on the test split, and exports it before and after that.
func (e *Evolution) conclude(ctx context.Context) error {
	if err := e.updateHistory(); err != nil {
		return err
	}
	if err := e.exportWinner(ctx); err != nil || e.state.Incumbent == 0 {
		return err
	}
	if err := e.test(ctx); err != nil {
		return err
	}
	return e.exportWinner(ctx)
}

// test plays the final test, unless that was done for this candidate with as many repetitions. The use of the test split is recorded
// before its first trial, so that an interrupted test counts too.
func (e *Evolution) test(ctx context.Context) error {
	s := e.state
	if o := s.CurrentOpening(); o == nil || o.Analysis != nil && e.testReps() > cmp.Or(o.Reps, e.Reps) {
		opening := &evolution.Opening{Winner: s.Incumbent, At: time.Now().UTC()}
		if err := e.update(func(s *evolution.State) { s.Openings = append(s.Openings, opening) }); err != nil {
			return err
		}
	}
	opening := s.CurrentOpening()
	if opening.Analysis != nil {
		return nil
	}
	e.status.setPhase(Testing)
	if err := e.update(func(*evolution.State) { opening.Reps = max(opening.Reps, e.testReps()) }); err != nil {
		return err
	}
	name := evolution.TestRun(len(s.Openings))
	o := e.runOptions(task.Test, name, 0, s.Incumbent)
	o.Reps = opening.Reps
	e.status.setDoing("%s and the seed play the test split", evolution.Label(s.Incumbent))
	if _, err := e.runCounted(ctx, task.Test, o, 2*e.taskCounts[task.Test]*o.Reps); err != nil {
		return err
	}
	analysis, err := evolution.AnalyzeTest(e.path(), len(s.Openings))
	if err != nil {
		return err
	}
	return e.update(func(*evolution.State) { opening.Analysis = analysis })
}
