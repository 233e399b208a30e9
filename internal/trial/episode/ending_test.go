package episode

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

func TestTheManualShowsTheTableOfEndings(t *testing.T) {
	var table strings.Builder
	for _, row := range endingRules {
		fmt.Fprintf(&table, "| %s | `%s` | %s |\n", row.when, row.by, row.disposition)
		if !slices.Contains(Endings, row.by) {
			t.Errorf("Endings lacks %q", row.by)
		}
	}
	page, err := os.ReadFile("../../../docs/comparing.md")
	if err != nil || !strings.Contains(string(page), table.String()) {
		t.Errorf("docs/comparing.md should hold these rows (%v):\n%s", err, &table)
	}
}

func TestOnlyAKnownCauseLeadsToAReward(t *testing.T) {
	for _, c := range []struct {
		evidence
		want disposition
	}{
		{evidence{cause: errors.New("something new")}, noReward},
		{evidence{cause: &gateway.Outage{}, exceeded: "memory"}, noReward},
		{evidence{cause: budget.ErrRunCost}, noReward},
		{evidence{cause: errors.Join(fence.ErrClosed, fence.ErrKilled)}, noReward},
		{evidence{cause: setUpFailure("no")}, noReward},
		{evidence{cause: setUpFailure("no"), inherited: true}, gradeWork},
		{evidence{cause: agentExit(127), neverWorked: true}, noReward},
		{evidence{cause: agentExit(127)}, gradeWork},
		{evidence{cause: budget.ErrTime}, gradeWork},
		{evidence{cause: errors.New("trapped"), faulted: true}, scoreZero},
	} {
		if got := c.ending().disposition; got != c.want {
			t.Errorf("%+v: got %q, want %q", c.evidence, got, c.want)
		}
	}
}
