package gemini

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// No setting keeps Gemini CLI from acting on "/command" and "@file" in a task, or from loading GEMINI.md in a folder where
// hooks may run. So the task is escaped before it gets there, and the session restores the first message of each request.

// escapeChar starts an escape in a task. It is a code point that Unicode reserves for a program's internal use.
const escapeChar = "\ufdd0"

// escapeTask is a shell command that escapes every @, and a / at the start, in its input. unescapeTask undoes that.
const escapeTask = `LC_ALL=C sed -e 's/` + escapeChar + `/&m/g' -e 's/@/` + escapeChar + `a/g' -e '1s,^/,` + escapeChar + `s,'`

var unescapeTask = strings.NewReplacer(escapeChar+"m", escapeChar, escapeChar+"a", "@", escapeChar+"s", "/")

// Gemini CLI puts these delimiters around instruction files. "Loaded" files are in the first message, inside the session's
// context. "Found" files follow the output of a file tool that has worked in their folder.
const (
	contextOpen, contextClose = "<session_context>", "</session_context>"
	loadedOpen                = "\n<loaded_context>\n"
	foundOpen, foundClose     = "\n\n--- Newly Discovered Project Context ---\n--- Context from: ", "\n--- End Project Context ---"
)

// restoreFirstMessage unescapes the task in r, and takes out the instruction files unless they are wanted.
func restoreFirstMessage(r *wire.Request, instructions bool) {
	first := &r.Messages[0]
	if !strings.Contains(first.Text, escapeChar) && (instructions || !strings.Contains(first.Text, loadedOpen)) {
		return
	}
	var parts, texts []string
	for i, part := range gjson.Get(first.Raw, "parts").Array() {
		text := unescapeTask.Replace(part.Get("text").Str)
		if i == 0 && !instructions {
			text = withoutLoaded(text)
		}
		switch {
		case !part.Get("text").Exists():
			parts = append(parts, part.Raw)
		case text != "":
			parts = append(parts, setRaw(part.Raw, "text", wire.Quote(text)))
			texts = append(texts, text)
		}
	}
	raw := setRaw(first.Raw, "parts", "["+strings.Join(parts, ",")+"]")
	r.Body = strings.Replace(r.Body, first.Raw, raw, 1)
	first.Raw, first.Text = raw, strings.Join(texts, "\n")
}

// withoutLoaded removes the instruction files from the first part of a conversation. The main agent's first part ends with
// them, and a sub-agent's holds nothing else.
func withoutLoaded(text string) string {
	before, _, found := strings.Cut(text, loadedOpen)
	switch {
	case found && before == "":
		return ""
	case found && strings.HasPrefix(text, contextOpen):
		return before + "\n" + contextClose
	}
	return text
}

// withoutFound returns a file tool's output without the instruction files that follow it, and whether there were any.
func withoutFound(output string) (string, bool) {
	if !strings.HasSuffix(output, foundClose) {
		return output, false
	}
	before, _, found := strings.Cut(output, foundOpen)
	return before, found
}

// setRaw sets a key of a JSON object to a raw JSON value. It is given only plain keys, on which sjson does not fail.
func setRaw(doc, key, raw string) string {
	doc, _ = sjson.SetRaw(doc, key, raw)
	return doc
}
