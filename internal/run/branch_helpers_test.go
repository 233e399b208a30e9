package run

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// actor returns the harness testdata/actor under a name.
func actor(t testing.TB, name string) string {
	source := strings.Replace(string(must(os.ReadFile("testdata/actor/main.go"))), `name = "actor"`, fmt.Sprintf("name = %q", name), 1)
	path := filepath.Join(t.TempDir(), name+".go")
	must(0, os.WriteFile(path, []byte(source), 0o644))
	return path
}

// newSharingRig has the bare agent and an actor of each name, which share episodes, and a model that plays [script].
func newSharingRig(t testing.TB, actors ...string) *rig {
	r := newRig(t, runfolder.Bare)
	for _, name := range actors {
		r.Harnesses = append(r.Harnesses, actor(t, name))
	}
	r.ShareReplies, r.Budget.MaxModelCalls = true, 30
	r.Grant = []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt}
	r.answer(obey)
	return r
}

// answer has the model reply to each conversation with the command that next returns, or with its last words if that is "".
func (r *rig) answer(next func(messages []wire.Message) string) {
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		format := wire.At(req.URL.Path)
		parsed := must(wire.ParseAt(format, req.URL.Path, string(must(io.ReadAll(req.Body)))))
		reply := &wire.Reply{Message: abi.Message{Role: abi.RoleAssistant, Text: "Done."}}
		if command := next(parsed.Messages); command != "" {
			call := abi.ToolCall{ID: fmt.Sprint("call_", len(parsed.Messages)), Name: parsed.Tools[0].Name, Arguments: `{"command":` + wire.Quote(command) + `}`}
			reply.Message = abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{call}}
		}
		reply.Usage.InputTokens, reply.Usage.OutputTokens = int64(100*len(parsed.Messages)), 10
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, format.WriteReply(parsed, reply))
		return true
	}
}

// obey is a model that runs the lines of its instruction after the first, one in each turn. An empty line is a try to stop. In a line,
// {1} stands for the last word of the first command's output, and so on, and {harness} for that of the latest message from the harness.
func obey(messages []wire.Message) string {
	lines, turn, results := strings.Split(messages[0].Text, "\n"), 1, 0
	var seen []string
	lastWord := func(text string) string {
		words := append([]string{""}, strings.Fields(text)...)
		return words[len(words)-1]
	}
	for _, m := range messages[1:] {
		if m.Role == abi.RoleAssistant {
			turn++
		} else if strings.HasPrefix(m.Text, "The harness made") {
			seen = append(seen, "{harness}", lastWord(m.Text))
		}
		for _, result := range m.ToolResults {
			results++
			seen = append(seen, fmt.Sprintf("{%d}", results), lastWord(result.Output))
		}
	}
	if turn >= len(lines) {
		return ""
	}
	return strings.NewReplacer(seen...).Replace(lines[turn])
}

func lines(each ...string) string { return strings.Join(each, "\n") }

// A sharing is what a trial took from another, and what it paid for.
type sharing struct {
	from           string
	whole, strayed bool
	hook           abi.Hook
	turn           uint32
	commands, paid int
}

// expectSharing checks a trial's reward and what it shared, and that its own module replays its trace exactly.
func (r *rig) expectSharing(harness, task string, reward float64, want sharing) trial.Result {
	r.t.Helper()
	result := r.expect(harness, task, trial.Graded, reward, "")
	got := sharing{paid: result.Paid.ModelCalls}
	if o := result.From; o != nil {
		got = sharing{o.Harness, o.Whole, o.Strayed, o.Hook, o.Turn, o.Commands, got.paid}
	}
	if got != want {
		r.t.Errorf("%s on %s shared %+v, want %+v", harness, task, got, want)
	}
	dir := filepath.Join(r.Out, "trials", harness, task, "1")
	if report, err := replay.Trial(context.Background(), &r.Builder, dir, ""); err != nil || report.Difference != nil {
		r.t.Errorf("%s on %s does not replay: %+v, %v", harness, task, report.Difference, err)
	}
	return result
}
