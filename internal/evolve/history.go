package evolve

import (
	"context"

	"github.com/cavesson-dev/cavesson/internal/evolve/records"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// historyDir has a folder for each candidate that the proposer may know of.
const historyDir = records.HistoryDir

// openRecords sets up what the proposer may read. It is given the training tasks, and no others.
func (e *Evolution) openRecords(ctx context.Context) (err error) {
	o := e.runOptions(task.Train, "preflight")
	o.Harnesses = []string{runfolder.Bare}
	if e.training, err = run.NewPlan(ctx, o); err != nil {
		return err
	}
	e.records = &records.Store{Out: e.Out, Result: e.trainingResult, ReleaseOracleOutput: e.ReleaseOracleOutput}
	for _, t := range e.training.Chosen() {
		e.records.Tasks = append(e.records.Tasks, records.NewTask(t, e.training.AgentRootFS(t)))
	}
	return nil
}

// updateHistory brings the proposer's folders up to date. It is called before each proposal, and at the end.
func (e *Evolution) updateHistory() error {
	e.historyMu.Lock() // An older snapshot must not follow a newer one.
	defer e.historyMu.Unlock()
	return e.records.Update(e.snapshot())
}
