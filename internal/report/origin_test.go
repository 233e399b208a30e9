package report

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestSharedEpisodesAreShown(t *testing.T) {
	t.Parallel()
	dir := store(t, plan([]string{"none", "guard", "idle"}, names("task", 4), 1), func(r *trial.Result, _ string) []byte {
		r.Episode = r.Task
		if r.Harness == "none" {
			*r.Reward = 0
			return nil
		}
		r.From = &trial.Origin{Harness: "none", Trial: "trials/none/" + r.Task + "/1", Hook: abi.HookBeforeTool, Turn: 7}
		if r.Harness == "idle" || r.Task == "task-4" {
			*r.Reward, r.From.Whole = 0, true
			return nil
		}
		r.Episode, r.Acts = r.Task+" with a guard", "denied"
		switch r.Task {
		case "task-1":
			r.From.Commands, r.From.Step = 6, 2
		case "task-2":
			r.From.Strayed, r.From.Redraws = true, 2
		default:
			r.From.Harness, r.From.Trial = hostile, "runs/c0-train/"+r.From.Trial+hostile
		}
		return nil
	})
	pages := contents(t, write(t, Options{Run: dir}))
	holds(t, pages["index.html"], "Where each harness acted", ">3 of 4<", "<b>+1.000</b>", ">3, 0, 0<", ">0 of 4<", "It never acted in 4 shared episodes")
	holds(t, pages["trials/1-2-1.html"], `branched from <a href="1-1-1.html"><bdi>none #1</bdi></a> at before_tool in turn 7 (in step 2).`, "of 6 commands")
	holds(t, pages["trials/2-2-1.html"], "left it ahead of before_tool in turn 7", "2 earlier draws")
	holds(t, pages["trials/3-2-1.html"], "branched from <bdi>", "runs/c0-train/trials/none/task-3/1")
	holds(t, pages["trials/4-2-1.html"], `the same episode as <a href="4-1-1.html">`)
	if strings.Contains(pages["trials/3-2-1.html"], "<img") || strings.Contains(pages["trials/1-1-1.html"], "This episode") {
		t.Error("a name is not escaped, or a trial that shares nothing has an origin")
	}
}
