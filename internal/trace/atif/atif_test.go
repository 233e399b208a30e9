package atif_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace/atif"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
)

// build checks the format's rules on the way.
func build(t rapid.TB, trace []byte, usage budget.Usage) gjson.Result {
	t.Helper()
	trajectory, err := atif.Build(bytes.NewReader(trace), atif.Info{Agent: "builtin", Usage: usage})
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(trajectory)
	if err != nil || !utf8.Valid(data) {
		t.Fatalf("%v: %q", err, data)
	}
	root, seen := gjson.ParseBytes(data), map[string]bool{}
	for _, one := range append(root.Get("subagent_trajectories").Array(), root) {
		if broken := brokenRule(one, seen); broken != "" {
			t.Fatalf("%s: %s", broken, data)
		}
	}
	return root
}

func brokenRule(trajectory gjson.Result, seen map[string]bool) string {
	fresh := func(kind, id string) bool {
		defer func() { seen[kind+id] = true }()
		return id != "" && !seen[kind+id]
	}
	steps := trajectory.Get("steps").Array()
	if len(steps) == 0 || trajectory.Get("agent.version").Str == "" || !fresh("trajectory", trajectory.Get("trajectory_id").Str) {
		return "no steps, version or id"
	}
	for i, s := range steps {
		if s.Get("step_id").Int() != int64(i+1) || s.Get("message").Type != gjson.String {
			return "no step id or message"
		}
		if s.Get("source").Str != "agent" && (s.Get("tool_calls").Exists() || s.Get("metrics").Exists()) {
			return "an agent's field on another's step"
		}
		ids := []string{""}
		for _, c := range s.Get("tool_calls").Array() {
			ids = append(ids, c.Get("tool_call_id").Str)
			if !c.Get("arguments").IsObject() || !fresh("call", ids[len(ids)-1]) {
				return "a call without an object or an id of its own"
			}
		}
		for _, r := range s.Get("observation.results").Array() {
			if !slices.Contains(ids, r.Get("source_call_id").Str) {
				return "a result without its call"
			}
		}
	}
	return ""
}

func TestStepsHoldWhatTheModelSaw(t *testing.T) {
	usage := budget.Usage{InputTokens: 400, CachedTokens: 50}
	got := build(t, st.Trace(t, st.Busy("")...), usage.WithCost(budget.Dollar/4))
	for path, want := range map[string]string{
		"steps.#.source":                                  `["system","user","agent","agent","user","system","user","agent","user","agent"]`,
		"steps.0.[message,extra.original]":                `["You code well.","You code."]`,
		"steps.2.tool_calls.0.[arguments,extra]":          `[{"command":"make"},{"rewritten":"make -s"}]`,
		"steps.2.observation.results.#.content":           `["short","No."]`,
		"steps.2.observation.results.0.extra.original":    `"long"`,
		"steps.5.observation.results.0.content":           `"Summary."`,
		"subagent_trajectories.0.steps.0.message":         `"Helping."`,
		"final_metrics.[total_cost_usd,total_steps]":      `[0.25,10]`,
		"[extra.fault.cause,extra.end.by,schema_version]": `["panicked","fault","ATIF-v1.8"]`,
	} {
		if got := got.Get(path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if cost := build(t, nil, usage).Get("final_metrics.total_cost_usd"); cost.Exists() {
		t.Errorf("an unknown cost is %s", cost.Raw)
	}
}

func TestOddArgumentsAreKeptAsText(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + "}"
	for _, arguments := range []string{`[1]`, `null`, `{"a":`, `{} {}`, "*** Begin Patch", deep, fmt.Sprintf(`{"a":1%05000d}`, 0)} {
		got := build(t, st.Trace(t, st.Reply(st.Says("", abi.ToolCall{Arguments: arguments}))), budget.Usage{}).Get("steps.0.tool_calls.0")
		if got.Get("arguments").Raw != "{}" || got.Get("extra.raw_arguments").Str != arguments {
			t.Errorf("%.20s became %.200s", arguments, got.Raw)
		}
	}
}

func TestAnyTraceIsValid(t *testing.T) {
	lines := bytes.SplitAfter(st.Trace(t, st.Busy("\xff\\ud800")...), []byte("\n"))
	rapid.Check(t, func(t *rapid.T) {
		trace := slices.Concat(append(lines[:1:1], rapid.SliceOfN(rapid.SampledFrom(lines), 0, 60).Draw(t, "records")...)...)
		build(t, trace, budget.Usage{})
		build(t, trace[:rapid.IntRange(0, len(trace)).Draw(t, "cut")], budget.Usage{})
	})
}
