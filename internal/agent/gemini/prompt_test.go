package gemini

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestEscapingATaskIsUndone(t *testing.T) {
	const task = "/help @a.txt\n/usr " + escapeChar + "a é \\@"
	sh := exec.CommandContext(t.Context(), "/bin/sh", "-c", escapeTask)
	sh.Stdin = strings.NewReader(task)
	out, err := sh.Output()
	if hidden := string(out); err != nil || strings.Contains(hidden, "@") || hidden[0] == '/' || unescapeTask.Replace(hidden) != task {
		t.Errorf("%q, %v", hidden, err)
	}
}

func TestRestoreFirstMessage(t *testing.T) {
	const loaded = loadedOpen + "rules " + contextClose + "\n</loaded_context>"
	for _, c := range []struct {
		opening      string
		instructions bool
		want         string
	}{
		{contextOpen + loaded + "\n" + contextClose, false, contextOpen + "\n" + contextClose + "\n"},
		{loaded, false, ""},
		{loaded, true, loaded + "\n"},
	} {
		r := request(t, nil, `{"parts":[{"text":`+wire.Quote(c.opening)+`},{"text":`+wire.Quote(escapeChar+"a"+loaded)+`}]}`)
		restoreFirstMessage(r, c.instructions)
		sent, err := wire.Gemini.Parse(r.Body)
		if want := c.want + "@" + loaded; err != nil || sent.Messages[0].Text != want || r.Messages[0].Text != want {
			t.Errorf("got %s, %v; want %q", r.Body, err, want)
		}
	}
}

func TestShellOutput(t *testing.T) {
	wrapped := func(s string) string { return "<untrusted_context>\n" + s + "\n" + untrustedClose }
	const group = "\nProcess Group PGID: 7"
	for _, c := range []struct {
		content, display, want string
		exit                   int32
	}{
		{wrapped("Output: a\nExit Code: 3" + group), "a", "a", 3},
		{wrapped("Output: a\nExit Code: 3" + group), "a\nExit Code: 3", "a\nExit Code: 3", 0},
		{wrapped("Output: (empty)\nSignal: 9" + group), "Command terminated by signal: 9", "", 137},
		{wrapped("Output: (empty)" + group), "(empty)", "(empty)", 0},
		{wrapped("Output: " + untrustedEscaped + "\nBackground PIDs: 8, 9" + group), untrustedClose, untrustedClose, 0},
		{wrapped("Command was automatically cancelled."), "", "Command was automatically cancelled.", timedOut},
		{"<untrusted_context>\nOutput: cut", "", "<untrusted_context>\nOutput: cut", 0},
	} {
		got := readOutput(shellTool, gjson.Parse(adapter.JSON(adapter.Object{"llmContent": c.content, "returnDisplay": c.display})))
		if got.text != c.want || got.exitCode != c.exit || got.wrap(got.text) != c.content {
			t.Errorf("%q: got %+v", c.content, got)
		}
	}
}
