package draft

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
)

func TestEpisodesThatDifferAlikeShareALine(t *testing.T) {
	t.Parallel()
	c := &Check{parent: "c0"}
	for _, task := range []string{"a", "b"} {
		c.episodes = append(c.episodes, reviewed{eval.Trial{Task: task, Rep: 1, Score: new(0.0)}, &replay.Review{
			First:       &replay.Act{Hook: abi.HookStart, Kind: "runs a command", Text: "cat README"},
			Next:        &replay.Act{Hook: abi.HookStart, Kind: "changes the task", Text: "Notes:"},
			AfterSample: true,
		}})
	}
	for _, want := range []string{
		`- a (repetition 1), b (repetition 1): first at start, it runs a command: "cat README"; then at start, it changes the task: "Notes:"`,
		"They got made-up replies",
	} {
		if got := c.String(); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
