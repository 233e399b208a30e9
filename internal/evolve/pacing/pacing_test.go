package pacing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

func TestTrimmingKeepsAValidHistoryThatFits(t *testing.T) {
	const window = 20_000 // in bytes
	for name, size := range map[string]struct{ call, output int }{
		"long outputs": {10, 3000}, "long commands": {3000, 10}, "outputs that alone are too long": {10, 50_000}, "many turns": {150, 150},
	} {
		var trimmer Trimmer
		var sent []abi.Message
		added := []abi.Message{{Role: abi.RoleUser, Text: "The task."}}
		for turn := range 200 {
			for fits := false; !fits; added = nil {
				edits := trimmer.BeforeModel(&abi.BeforeModel{Messages: added})
				var err error
				if sent, err = history.Edit(append(sent, added...), &abi.BeforeModelDecision{Edits: edits}); err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				if fits = sizeOf(sent...) <= window; !fits && !trimmer.Refused() {
					t.Fatalf("%s: it gave up in turn %d", name, turn)
				}
			}
			if last := sent[len(sent)-1]; sent[0].Text != "The task." || turn > 0 && len(last.ToolResults[0].Output) < min(size.output, 3000) {
				t.Fatalf("%s: turn %d lost the task or the latest output", name, turn)
			}
			id := fmt.Sprint(turn)
			added = []abi.Message{
				{Role: abi.RoleAssistant, Text: "I look."},
				{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{{ID: id, Arguments: strings.Repeat("c", size.call)}}},
				{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: id, Output: strings.Repeat("o", size.output)}}},
			}
		}
	}
}

func TestATaskThatIsTooLongIsNotSentAgain(t *testing.T) {
	var trimmer Trimmer
	trimmer.BeforeModel(&abi.BeforeModel{Messages: []abi.Message{{Role: abi.RoleUser, Text: strings.Repeat("x", 9000)}}})
	if trimmer.Refused() {
		t.Error("it would retry with nothing to trim")
	}
}

func TestTheWarningsOfTime(t *testing.T) {
	for minutes, want := range map[uint64]string{7: "", 5: "You have less than 6m0s left", 1: "Your time is all but up"} {
		got := Warning(budget.Limits{ModelCalls: 100, Time: 30 * time.Minute}, abi.Budget{ModelCalls: 50, TimeMS: minutes * 60_000})
		if start, _, _ := strings.Cut(got, ","); start != want {
			t.Errorf("with %d minutes left, got %q", minutes, got)
		}
	}
}
