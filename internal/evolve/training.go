package evolve

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// trainingRun is the usual name of a candidate's training run; see [Evolution.runName].
func trainingRun(c *evolution.Candidate) string { return c.Label() + "-train" }

// trainingResult returns all of a candidate's trials on the training tasks so far. A mix may have none, and yet have a memory.
func (e *Evolution) trainingResult(c *evolution.Candidate) (*eval.Result, error) {
	var dirs []string
	for _, name := range slices.Compact([]string{trainingRun(c), e.runName(c, task.Train)}) {
		if dir := e.path(runsDir, name); runfolder.HoldsRun(dir) {
			dirs = append(dirs, dir)
		}
	}
	result, err := eval.Read(dirs, c.Label(), e.ReleaseOracleOutput)
	if err != nil || result.Memory != "" || c.MemoryDigest == "" {
		return result, err
	}
	validation, err := runfolder.Open(e.path(runsDir, e.runName(c, task.Validation)))
	if err != nil {
		return nil, err
	}
	result.MemoryDigest, result.Memory = c.MemoryDigest, validation.MemoryFile(c.MemoryDigest)
	return result, nil
}
