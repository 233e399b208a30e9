package codex

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A result is what Codex is about to tell the model of one of its calls.
type result struct {
	call    abi.ToolCall
	head    string // Codex's wrapping, if the tool ran
	spans   []span
	changed bool
}

// A span is a stretch of a result. Once claimed as one call's output, it is not searched for another's.
type span struct {
	text    string
	claimed bool
}

var (
	wrapping = text.LazyRegexp(`^(?:Chunk ID:|Wall time:|Exit code:|Script (?:completed|failed|running|terminated)).*\n(?:.+\n){0,4}?Output:\n`)
	// cutWarning starts an output whose middle Codex has left out, which is marked there too.
	cutWarning = text.LazyRegexp(`^Warning: truncated output .*\nTotal output lines: \d+\n\n`)
	exitCode   = text.LazyRegexp(`(?:Exit code:|exited with code) (-?\d{1,9})`)
)

func unwrap(text string) (head, body string) {
	head = wrapping().FindString(text)
	return head, text[len(head):]
}

func newResult(c abi.ToolCall, text string) *result {
	head, body := unwrap(text)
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

func (r *result) replace(body string) { r.spans, r.changed = []span{{body, true}}, true }

// carries reports whether r may hold the output of a call with another id.
func (r *result) carries() bool {
	return r.call.Name == scriptTool || r.call.Name == waitTool || r.call.Name == pollTool
}

func (r *result) scriptRuns() bool { return strings.HasPrefix(r.head, "Script running") }

// badPatch reports whether a shell line's patch is what a script failed on.
func badPatch(c *call, thrown []string) bool {
	return len(thrown) > 0 && strings.HasPrefix(thrown[0], patchTool) && strings.Contains(c.told.Call.Command, patchTool)
}

// takeFailed returns the open calls that these results show to be over. Codex fires no hook after a call that fails,
// unless it is a command that started.
func (t *thread) takeFailed(fresh []*result) (failed []*call) {
	scriptsOver := slices.ContainsFunc(fresh, (*result).carries) && !slices.ContainsFunc(fresh, (*result).scriptRuns)
	var thrown []string
	for _, r := range fresh {
		if _, text, ok := strings.Cut(r.body(), "Script error:\n"); ok && strings.HasPrefix(r.head, "Script failed") {
			thrown = append(thrown, text)
		}
	}
	t.open = slices.DeleteFunc(t.open, func(c *call) bool {
		c.told.ExitCode = 1
		switch i := slices.IndexFunc(fresh, func(r *result) bool { return r.call.ID == c.id }); {
		case i >= 0 && !strings.Contains(fresh[i].head, "Process running"):
			if code := exitCode().FindStringSubmatch(fresh[i].head); code != nil {
				n, _ := strconv.ParseInt(code[1], 10, 32) // nine digits always fit
				c.told.ExitCode = int32(n)
			}
			c.told.Output = fresh[i].body()
		case inScript(c.id) && scriptsOver && (c.told.Call.Kind != abi.ToolKindShell || badPatch(c, thrown)):
			if len(thrown) > 0 {
				c.told.Output, thrown = thrown[0], thrown[1:]
			}
		default:
			c.told.ExitCode = 0
			return false
		}
		failed = append(failed, c)
		return true
	})
	return failed
}

// An output is a finished call's, before and after the harness's decision.
type output struct {
	id       string
	shell    bool
	was, now string
}

func (o *output) edited() bool { return o.was != o.now }

// hides reports whether the model must not get all that the call printed.
func (o *output) hides() bool {
	return strings.TrimSpace(o.was) != "" && !strings.HasPrefix(o.now, o.was)
}

// carryOut puts the edited outputs into the results, and returns those that must wait for a later request.
func carryOut(outputs []*output, fresh []*result) (waiting []*output) {
	outputs = slices.DeleteFunc(outputs, func(o *output) bool {
		i := slices.IndexFunc(fresh, func(r *result) bool { return r.call.ID == o.id })
		if i >= 0 && o.edited() {
			fresh[i].replace(o.now)
		}
		return i >= 0
	})
	carriers := slices.DeleteFunc(slices.Clone(fresh), func(r *result) bool { return !r.carries() })
	if !slices.ContainsFunc(outputs, (*output).edited) {
		return nil
	}
	if len(carriers) == 0 {
		return outputs
	}
	missing := place(outputs, carriers)
	if slices.ContainsFunc(carriers, (*result).scriptRuns) { // it may print them yet
		return missing
	}
	last := carriers[len(carriers)-1]
	if slices.ContainsFunc(missing, func(o *output) bool { return o.shell && o.hides() }) {
		// The script may have printed any part of what is hidden, so the calls' outputs stand in for all that it printed.
		for _, r := range carriers {
			r.replace("")
		}
		for _, o := range outputs {
			last.add(o.now)
		}
		return nil
	}
	for _, o := range missing {
		last.add(strings.TrimPrefix(o.now, o.was))
	}
	return nil
}

func (r *result) add(text string) {
	if text != "" {
		r.spans, r.changed = append(r.spans, span{"\n" + text, true}), true
	}
}

// distinct is the length from which a text is unlikely to be in a result by chance.
const distinct = 16

// forms are the ways in which scripts print an output, the surest first.
var forms = []func(string) string{
	func(s string) string { return `"output":` + stringify(s) },
	func(s string) string { return s },
	strings.TrimSpace,
	func(s string) string { quoted := stringify(s); return quoted[1 : len(quoted)-1] },
}

// stringify quotes s as JavaScript does.
func stringify(s string) string { return unescaper.Replace(wire.Quote(s)) }

var unescaper = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// place finds each output in the results, in order, and puts its edit there. It returns those that it cannot find.
func place(outputs []*output, in []*result) (missing []*output) {
	missing = slices.Clone(outputs)
	for _, form := range forms {
		missing = slices.DeleteFunc(missing, func(o *output) bool { return claim(in, form(o.was), form(o.now)) })
	}
	for _, o := range outputs { // a script may print one twice
		for _, form := range forms {
			for again := o.hides() && len(o.was) >= distinct; again; {
				again = claim(in, form(o.was), form(o.now))
			}
		}
	}
	return missing
}

// claim puts now in the first unclaimed place that holds was.
func claim(in []*result, was, now string) bool {
	for _, r := range in {
		for i, s := range r.spans {
			if s.claimed {
				continue
			}
			if from, to := find(s.text, was); from >= 0 {
				r.spans = slices.Replace(r.spans, i, i+1, span{text: s.text[:from]}, span{now, true}, span{text: s.text[to:]})
				r.changed = r.changed || was != now
				return true
			}
		}
	}
	return false
}

// find returns where text holds want, or -1. A short text must fill its lines, and a long one may have lost its middle,
// on either side, to Codex's limits on output.
func find(text, want string) (from, to int) {
	const end = 200
	switch {
	case strings.TrimSpace(want) == "":
		return -1, -1
	case len(want) < distinct && !strings.HasPrefix(want, `"output":`):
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
