package codex

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A result is a tool result in the model request that Codex is about to send.
type result struct {
	call    abi.ToolCall
	head    string // the header that Codex puts before the output, which is empty unless the tool ran
	spans   []span // the text after the header
	changed bool
}

// A span is a piece of a tool result's text. claimed is true once it is matched to a call's output; it is then not searched again.
type span struct {
	text    string
	claimed bool
}

var (
	header = text.LazyRegexp(`^(?:Chunk ID:|Wall time:|Exit code:|Script (?:completed|failed|running|terminated)).*\n(?:.+\n){0,4}?Output:\n`)
	// cutWarning matches the lines that Codex puts before an output that it has truncated. A separate marker stands at the cut.
	cutWarning = text.LazyRegexp(`^Warning: truncated output .*\nTotal output lines: \d+\n\n`)
)

func splitHeader(text string) (head, body string) {
	head = header().FindString(text)
	return head, text[len(head):]
}

func newResult(c abi.ToolCall, text string) *result {
	head, body := splitHeader(text)
	return &result{call: c, head: head, spans: []span{{text: body}}}
}

func (r *result) body() string {
	var b strings.Builder
	for _, s := range r.spans {
		b.WriteString(s.text)
	}
	return b.String()
}

func (r *result) String() string { return r.head + r.body() }

func (r *result) replace(body string) {
	r.spans = []span{{text: body, claimed: true}}
	r.changed = true
}

func (r *result) add(text string) {
	if text != "" {
		r.spans = append(r.spans, span{text: "\n" + text, claimed: true})
		r.changed = true
	}
}

// holdsOtherCalls reports whether r may contain other tool calls' output, as a result of exec, wait or write_stdin does.
func (r *result) holdsOtherCalls() bool {
	return r.call.Name == scriptTool || r.call.Name == waitTool || r.call.Name == pollTool
}

func (r *result) scriptRuns() bool { return strings.HasPrefix(r.head, "Script running") }

// An output is what a finished call printed, before and after the harness's after_tool decision.
type output struct {
	id               string
	shell            bool
	original, edited string
}

func (o *output) changed() bool { return o.original != o.edited }

// hides reports whether the harness's edit removes or changes something that the call printed, rather than only appending to it.
func (o *output) hides() bool {
	return strings.TrimSpace(o.original) != "" && !strings.HasPrefix(o.edited, o.original)
}

// applyEdits puts the harness's edited outputs into a request's new tool results, and returns the outputs that must wait for a
// later request. A call that the model made directly has a result of its own. The output of a call from the model's JavaScript has
// to be searched for in what the JavaScript printed.
func applyEdits(outputs []*output, fresh []*result) (waiting []*output) {
	outputs = slices.DeleteFunc(outputs, func(o *output) bool {
		i := slices.IndexFunc(fresh, func(r *result) bool { return r.call.ID == o.id })
		if i >= 0 && o.changed() {
			fresh[i].replace(o.edited)
		}
		return i >= 0
	})
	if !slices.ContainsFunc(outputs, (*output).changed) {
		return nil
	}
	printed := slices.DeleteFunc(slices.Clone(fresh), func(r *result) bool { return !r.holdsOtherCalls() })
	if len(printed) == 0 {
		return outputs
	}
	missing := replaceOutputs(outputs, printed)
	if slices.ContainsFunc(printed, (*result).scriptRuns) { // JavaScript that is still running may print the missing outputs later
		return missing
	}
	last := printed[len(printed)-1]
	if slices.ContainsFunc(missing, func(o *output) bool { return o.shell && o.hides() }) {
		// The JavaScript may have printed any part of an output that the harness hides, so replace all it printed with the edited outputs.
		for _, r := range printed {
			r.replace("")
		}
		for _, o := range outputs {
			last.add(o.edited)
		}
		return nil
	}
	for _, o := range missing {
		last.add(strings.TrimPrefix(o.edited, o.original))
	}
	return nil
}

// distinctLength is the length, in bytes, at which a string becomes unlikely to appear in a result by chance.
const distinctLength = 16

// printedForms lists the ways in which the model's JavaScript may print a tool's output, least likely to match by chance first.
var printedForms = []func(string) string{
	func(s string) string { return `"output":` + stringify(s) },
	func(s string) string { return s },
	strings.TrimSpace,
	func(s string) string { quoted := stringify(s); return quoted[1 : len(quoted)-1] },
}

// stringify quotes s as JavaScript's JSON.stringify does.
func stringify(s string) string { return unescaper.Replace(wire.Quote(s)) }

var unescaper = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// replaceOutputs replaces each original output with its edited form in the tool results, and returns the outputs that it cannot find.
func replaceOutputs(outputs []*output, in []*result) (missing []*output) {
	missing = slices.Clone(outputs)
	for _, form := range printedForms {
		missing = slices.DeleteFunc(missing, func(o *output) bool { return claim(in, form(o.original), form(o.edited)) })
	}
	// The model's JavaScript may print an output more than once, and what the harness hides must be removed from every copy.
	for _, o := range outputs {
		for _, form := range printedForms {
			for o.hides() && len(o.original) >= distinctLength && claim(in, form(o.original), form(o.edited)) {
			}
		}
	}
	return missing
}

// claim replaces the first occurrence of original in a span that is not yet matched with edited, and reports whether it found one.
func claim(in []*result, original, edited string) bool {
	for _, r := range in {
		for i, s := range r.spans {
			if s.claimed {
				continue
			}
			if from, to := find(s.text, original); from >= 0 {
				r.spans = slices.Replace(r.spans, i, i+1, span{text: s.text[:from]}, span{text: edited, claimed: true}, span{text: s.text[to:]})
				r.changed = r.changed || original != edited
				return true
			}
		}
	}
	return false
}

// find returns the start and end of want in text; from is -1 if it is absent. A short want must match whole lines. A long one also
// matches by its first and last 200 bytes, since Codex may have truncated the middle of either string.
func find(text, want string) (from, to int) {
	const end = 200
	switch {
	case strings.TrimSpace(want) == "":
		return -1, -1
	case len(want) < distinctLength && !strings.HasPrefix(want, `"output":`):
		from = strings.Index("\n"+text+"\n", "\n"+strings.TrimSuffix(want, "\n")+"\n")
		return from, min(from+len(want), len(text))
	}
	if from = strings.Index(text, want); from >= 0 || len(want) < 2*end {
		return from, from + len(want)
	}
	from, to = strings.Index(text, want[:end]), strings.LastIndex(text, want[len(want)-end:])+end
	if from < 0 || to < from+2*end || !strings.Contains(text[from:to]+want, "tokens truncated") {
		return -1, -1
	}
	return from, to
}
