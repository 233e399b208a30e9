//go:build data

package planning

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
)

// A task's pass rate is its mean over the table's entries, kept a little off 0 and 1 so that a gain can move it.
func TestThePlanHoldsOnTerminalBench(t *testing.T) {
	t.Parallel()
	table, err := compare.Load(filepath.Join(os.Getenv("CAVESSON_DATA"), "terminal-bench-1.csv"))
	if err != nil {
		t.Fatalf("%v; run `make test-data DATA=FOLDER`", err)
	}
	analysis, err := table.Analyze(compare.Options{})
	check(t, err)
	rates := make([]float64, len(analysis.Tasks))
	for i := range rates {
		for _, row := range analysis.Leaderboard {
			rates[i] += *row.TaskMeans[i] / float64(len(analysis.Leaderboard))
		}
		rates[i] = 0.01 + 0.98*rates[i]
	}
	checkPromises(t, rates, [2]int{12, 5}, [2]int{14, 10}, [2]int{20, 1}, [2]int{20, 5}, [2]int{40, 2}, [2]int{80, 1}, [2]int{80, 5})
}
