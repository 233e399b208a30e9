package evolve

import (
	"fmt"
	"math"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Outlook tells the user how many tasks each split has, and how precisely the final test will measure a gain.
func (e *Evolution) Outlook() string {
	const variance = 1.0 / 6 // The variance of one trial's pass or fail, if the tasks' pass rates are spread evenly.
	n := e.taskCounts[task.Test]
	margin := min(100, 196*math.Sqrt(2*variance/float64(n*e.Reps))) // Half of a 95% interval, in percentage points.
	line := fmt.Sprintf("Tasks: %d to train on, %d to select on and %d to test on. With --reps %d, the test gives a gain to about ±%.0f points.",
		e.taskCounts[task.Train], e.taskCounts[task.Validation], n, e.Reps, margin)
	if fewest := stats.FewestTasks(stats.Alpha); n < fewest {
		line += fmt.Sprintf(" With fewer than %d test tasks, no gain can be shown.", fewest)
	}
	return line
}
