package codex

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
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
