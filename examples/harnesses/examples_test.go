//go:build linux

package harnesses

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// An example is a harness, and a model script that exercises it. Either the script solves the task only if the harness
// worked, or check looks for the harness's effect. Every agent gets the same script and the same module.
type example struct {
	// name is the harness's name, optionally followed by a comma and a description of the case.
	name, rules string
	// context, unless zero, is the largest request in bytes that the model takes.
	context int
	prepare func(*testing.T, *run.Options)
	check   func(*testing.T, []*wire.Request)
	// slow is true for an example that only make test-all runs.
	slow bool
}

func (e example) harness() string {
	name, _, _ := strings.Cut(e.name, ",")
	return name
}

// solve is the scripted reply that solves the task edit-config.
const solve = `{bash: "sed -i '8s/30/90/' server.ini"}`

var examples = []example{{
	name:  "attempts",
	rules: `rules: [{task: Which of these attempts, replies: [{text: "3"}]}, {replies: [` + solve + `]}]`,
	check: func(t *testing.T, requests []*wire.Request) {
		if got := last(requests).Messages[0].Text; strings.Count(got, "It wrote server.ini") != 3 || !strings.Contains(got, "timeout = 90") {
			t.Errorf("the judge was shown %q", got)
		}
	},
}, {
	name: "briefing", slow: true,
	rules: `rules: [{system: server.ini, replies: [{bash: ls}, ` + solve + `]}]`,
}, {
	name: "classify", slow: true,
	rules: `rules: [{task: "first:\n\nText: leek soup\nLabel: food", replies: [{text: food}]}]`,
	prepare: func(t *testing.T, o *run.Options) {
		o.Tasks, o.Split = filepath.Join(t.TempDir(), "tasks"), task.Test
		o.Learn = settings.Learning{Labels: true, Tasks: o.Tasks, Split: task.Train}
		must(task.ImportAnswers(write(t, `{"text": "a late goal", "label": "sport", "split": "train"}
			{"text": "leek soup", "label": "food", "split": "train"}
			{"text": "onion soup", "label": "food", "split": "test"}`), o.Tasks, task.Answers{}))
	},
}, {
	name: "clip", slow: true,
	rules: `rules: [{seen: bytes cut, replies: [{text: unused}, ` + solve + `]}, {replies: [{bash: seq 3000}]}]`,
}, {
	name:  "coach",
	rules: `rules: [{replies: [` + strings.Repeat(`{bash: cat missing}, `, 4) + solve + `]}]`,
	check: func(t *testing.T, requests []*wire.Request) {
		for i, got := range results(requests)[:4] {
			if !strings.Contains(got, "cat: ") || strings.Contains(got, "Hint: That error") != (i == 2) {
				t.Errorf("step %d got %q", i+1, got)
			}
		}
	},
}, {
	// The step that stays has a thinking block, which was bound to the history before the edit.
	name: "compact, near the limit", rules: compactRules(220_000, 30_000), check: compacted(1),
}, {
	name: "compact, too long", rules: compactRules(100_000, 100_000), context: 200_000, check: compacted(0),
}, {
	name: "edit-tool",
	rules: `
rules:
  - replies:
      - calls:
          - {name: view_file, arguments: {path: server.ini, from: 8, to: 8}}
          - {name: replace_text, arguments: {path: server.ini, old: "timeout = 30", new: "timeout = 90"}}
      - calls:
          - {name: replace_text, arguments: {path: /app/server.ini, old: "30\nconnect", new: "90\nconnect"}}`,
	check: told("8\ttimeout = 30", "more than once", "Replaced at line 8."),
}, {
	name:  "effort",
	rules: `rules: [{replies: [` + solve + `]}]`,
	check: highEffort,
}, {
	name:  "freeze",
	rules: `rules: [{system: "# final check", replies: [` + solve + `, {bash: "grep 90 server.ini # final check"}, {bash: "rm *.ini"}]}]`,
	check: told("", "timeout = 90", "server.ini passed the final check"),
}, {
	name: "lessons", slow: true,
	rules: `rules: [{system: Count the lines first., replies: [{bash: wc server.ini}, ` + solve + `]}]`,
	prepare: func(t *testing.T, o *run.Options) {
		o.Learn.Memories = map[string]string{"lessons": write(t, "Raise the timeout in a section.\tCount the lines first.\n")}
	},
}, {
	name: "loop-breaker", slow: true,
	rules: `rules: [{replies: [` + strings.Repeat(`{bash: cat missing}, `, 3) + solve + `]}]`,
	check: told("cat: ", "failed in the same way", "Nothing has changed"),
}, {
	name: "second-look", slow: true,
	rules: `rules: [{seen: take a second look, replies: [{text: unused}, {text: unused}, ` + solve + `]}, {replies: [{bash: ls}, {text: All done.}]}]`,
}}

func write(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func last(requests []*wire.Request) *wire.Request { return requests[len(requests)-1] }

// results returns what the model was told of each tool call, by the end.
func results(requests []*wire.Request) (outputs []string) {
	for _, m := range last(requests).Messages {
		for _, r := range m.ToolResults {
			outputs = append(outputs, r.Output)
		}
	}
	return outputs
}

// told checks that the first tool results contain these texts, one in each.
func told(texts ...string) func(*testing.T, []*wire.Request) {
	return func(t *testing.T, requests []*wire.Request) {
		if got := results(requests); len(got) < len(texts) || !slices.EqualFunc(got[:len(texts)], texts, strings.Contains) {
			t.Errorf("the model was told %q, want %q", got, texts)
		}
	}
}

// highEffort checks only the first call, since no other is sure to fall in the first quarter of the time limit. The
// harness's own test covers the later calls, by moving the clock.
func highEffort(t *testing.T, requests []*wire.Request) {
	fields := gjson.GetMany(requests[0].Body, "reasoning_effort", "reasoning.effort", "output_config.effort", "generationConfig.thinkingConfig.thinkingLevel")
	if !slices.ContainsFunc(fields, func(effort gjson.Result) bool { return strings.EqualFold(effort.Str, "high") }) {
		t.Errorf("the effort is %v", fields)
	}
}

const summary = "Nothing is edited yet."

// compactRules fill the context with a first reply and later ones of these sizes, and solve the task once they have seen
// the summary. The bulk is the model's own text, since each agent cuts a tool's output in its own way.
func compactRules(first, later int) string {
	step := func(bytes int) string { return `{bash: ls, text: "` + strings.Repeat("So. ", bytes/4) + `"}` }
	return `
rules:
  - {task: Summarise the log, replies: [{text: ` + summary + `}]}
  - {seen: ` + summary + `, replies: [` + solve + `, ` + solve + `, ` + solve + `]}
  - replies: [` + step(first) + `, &later ` + step(later) + strings.Repeat(", *later", 8) + `]`
}

// compacted checks that the request after the last side call holds the task, the summary and the given number of recent
// steps, and that every later request starts the same way.
func compacted(steps int) func(*testing.T, []*wire.Request) {
	return func(t *testing.T, requests []*wire.Request) {
		first := len(requests)
		for first > 0 && !strings.Contains(requests[first-1].Body, "Summarise the log") {
			first--
		}
		if first == 0 || len(requests)-first < 2 {
			t.Fatalf("of %d requests, %d follow a side call", len(requests), len(requests)-first)
		}
		for i, r := range requests[first:] {
			calls := 0
			for _, m := range r.Messages {
				calls += len(m.ToolCalls)
			}
			if calls != steps+i || !strings.Contains(r.Body, "raise `timeout`") || strings.Count(r.Body, summary) != 1 {
				t.Errorf("request %d after the summary holds %.80v", i+1, r.Messages)
			}
		}
	}
}
