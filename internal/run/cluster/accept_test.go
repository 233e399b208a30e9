package cluster

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

func TestEachPartOfASpendIsCountedOnce(t *testing.T) {
	calls := func(n int) budget.Usage { return budget.Usage{ModelCalls: n, InputTokens: int64(n) * 10} }
	all := spendCounter{paidByLease: map[string]budget.Usage{}}
	for i, step := range []struct {
		lease         string
		paid, counted int
		holds         bool
		want          int
	}{
		{"a", 1, 0, true, 1},
		{"a", 1, 0, true, 1},  // a repeated report
		{"a", 3, 1, true, 3},  // the report before it was lost
		{"a", 2, 1, true, 3},  // a newer report has overtaken it
		{"b", 5, 4, true, 4},  // an earlier coordinator has counted four
		{"a", 4, 3, false, 5}, // from a lease that has lost the job
		{"c", 9, 0, false, 5}, // it never held the job
	} {
		err := all.add(step.lease, &spend{calls(step.paid), calls(step.paid), calls(step.counted)}, step.holds)
		if err != nil || all.paid != calls(step.want) {
			t.Fatalf("step %d: paid %+v, %v", i, all.paid, err)
		}
	}
	if all.usage != calls(5) {
		t.Errorf("the usage is not the last holder's: %+v", all.usage)
	}
}
