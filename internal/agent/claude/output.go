package claude

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// output is what a tool gave.
type output struct {
	text string
	// What the agent tells the model beside it.
	heading, footing string
	exit             int32
	failed, picture  bool
}

var exitHeading = text.LazyRegexp(`^Exit code (\d{1,9})(\n|$)`)

func readOutput(m gjson.Result) output {
	r := m.Get("tool_response")
	switch {
	case m.Get("error").Exists():
		text := m.Get("error").Str
		if found := exitHeading().FindStringSubmatch(text); found != nil {
			exit, _ := strconv.Atoi(found[1])
			return output{text: text[len(found[0]):], heading: fmt.Sprintf("Exit code %d\n", exit), exit: int32(exit), failed: true}
		}
		return output{text: text, exit: 1, failed: true}
	case r.Get("stdout").Exists():
		out := output{text: strings.Trim(r.Get("stdout").Str+"\n"+r.Get("stderr").Str, "\n"), picture: r.Get("isImage").Bool()}
		if r.Get("returnCodeInterpretation").Exists() { // an exit code of 1 that is no failure, as from grep or diff
			out.exit = 1
		}
		if path := r.Get("persistedOutputPath").Str; path != "" {
			out.footing = "\nThe whole output is in " + path
		}
		return out
	case r.Get("file").Exists():
		return output{text: numbered(r.Get("file.content").Str, r.Get("file.startLine").Int()), picture: r.Get("type").Str != "text"}
	case kinds[m.Get("tool_name").Str] == abi.ToolKindEdit: // whose message holds the whole file, which the model is not told
		return output{text: "The file " + cmp.Or(m.Get("tool_input.file_path").Str, m.Get("tool_input.notebook_path").Str) + " has been written."}
	case r.Get("content.0.text").Exists(): // a sub-agent's report
		return output{text: r.Get("content.0.text").Str}
	}
	return output{text: r.String()}
}

// numbered writes a file's lines as Claude Code shows them to the model.
func numbered(content string, first int64) string {
	var b strings.Builder
	for line := range strings.Lines(content) {
		fmt.Fprintf(&b, "%d\t%s", first, line)
		first++
	}
	return b.String()
}
