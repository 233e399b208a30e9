// Edit-tool gives the model a tool that shows a range of lines and one that replaces an exact string, so that a small
// change needs neither sed nor a rewrite of the whole file. The idea is from the Darwin Gödel Machine.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const (
	pageLines = 200
	maxBytes  = 1_000_000 // under what exec returns whole
	pathField = `"path":{"type":"string","description":"Absolute, or from the folder that you started in."}`
)

type arguments struct {
	Path, Old string
	New       *string // a pointer, so that leaving it out does not delete the match
	From, To  int
}

func init() {
	harness.Needs(harness.EffectExec)

	harness.DefineTool(harness.Tool{
		Name:        "view_file",
		Description: fmt.Sprintf("Show up to %d numbered lines of a text file. Lines count from 1.", pageLines),
		Schema:      `{"type":"object","properties":{` + pathField + `,"from":{"type":"integer"},"to":{"type":"integer"}},"required":["path"]}`,
	}, serve(view))

	harness.DefineTool(harness.Tool{
		Name:        "replace_text",
		Description: "Replace old with new in a text file. The file must hold old exactly once, white space included.",
		Schema:      `{"type":"object","properties":{` + pathField + `,"old":{"type":"string"},"new":{"type":"string"}},"required":["path","old","new"]}`,
	}, serve(replace))
}

func serve(tool func(arguments) (string, error)) func(*harness.ToolCall) {
	return func(c *harness.ToolCall) {
		var args arguments
		if err := json.Unmarshal([]byte(c.Arguments), &args); err != nil {
			c.Deny("the arguments do not fit the schema: " + err.Error())
		} else if output, err := tool(args); err != nil {
			c.Deny(err.Error())
		} else {
			c.Answer(output)
		}
	}
}

func view(a arguments) (string, error) {
	from := cmp.Or(a.From, 1)
	to := min(cmp.Or(a.To, from+pageLines-1), from+pageLines-1)
	if from < 1 || to < from {
		return "", errors.New("from must be 1 or more, and to may not be less")
	}
	text, err := onFile(a.Path, fmt.Sprintf(`sed -n '%d,%dp;%[2]dq' <"$f"`, from, to), "")
	if err != nil {
		return "", err
	}
	var page []byte
	for line := range strings.Lines(text) {
		page = fmt.Appendf(page, "%d\t%s", from, line)
		from++
	}
	return cmp.Or(string(page), fmt.Sprintf("The file ends before line %d.", from)), nil
}

func replace(a arguments) (string, error) {
	if a.Old == "" || a.New == nil {
		return "", errors.New("give both old and new; only new may be empty")
	}
	output, err := onFile(a.Path, fmt.Sprintf(`wc -c <"$f"; head -c %d <"$f"`, maxBytes), "")
	if err != nil {
		return "", err
	}
	size, text, _ := strings.Cut(output, "\n")
	at := strings.Index(text, a.Old)
	switch {
	case strings.TrimSpace(size) != strconv.Itoa(len(text)): // also if the host took a secret out, which moves the offsets
		return "", errors.New("the file is too large or cannot be read whole; use the shell")
	case at < 0:
		return "", errors.New("the file does not hold old; view it, and copy the text exactly")
	case at != strings.LastIndex(text, a.Old):
		return "", errors.New("the file holds old more than once; add the lines around the one that you mean")
	}
	// Writing through the file's own name keeps its mode and its links.
	_, err = onFile(a.Path, fmt.Sprintf(`t=$(mktemp); trap 'rm -f "$t"' EXIT
		{ head -c %d <"$f"; cat; tail -c +%d <"$f"; } >"$t"; cat "$t" >"$f"`, at, at+len(a.Old)+1), *a.New)
	return fmt.Sprintf("Replaced at line %d.", 1+strings.Count(text[:at], "\n")), err
}

// onFile runs script with the path in $f. The model's words reach the shell only quoted or as input, never as code.
func onFile(path, script, stdin string) (string, error) {
	const check = `[ -f "$f" ] || { printf 'there is no file %s' "$f"; exit 1; }`
	res, err := harness.Run(harness.Command{Line: "set -e; f=" + harness.Quote(path) + "\n" + check + "\n" + script, Stdin: stdin})
	switch {
	case err != nil:
		return "", err
	case res.TimedOut || res.ExitCode != 0:
		return "", errors.New(cmp.Or(strings.TrimSpace(res.Output), "the command did not finish"))
	case res.Truncated || strings.Contains(res.Output, "\x00"):
		return "", errors.New("the file is binary or its lines are too long; use the shell")
	}
	return res.Output, nil
}

func main() {}
