package gemini

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// output is what a tool gave, apart from what Gemini CLI puts around it.
type output struct {
	head, text, tail string
	exitCode         int32
}

const (
	untrustedClose   = "</untrusted_context>"
	untrustedEscaped = "&lt;/untrusted_context&gt;"
	// timedOut is the status that timeout(1) gives.
	timedOut = 124
)

var (
	shellHead = text.LazyRegexp(`^<untrusted_context[^>\n]*>\n(Output: )?`)
	shellTail = text.LazyRegexp(`(?:\nExit Code: (\d+))?(?:\nSignal: (\w+))?(?:\nBackground PIDs: [^\n]*)?(?:\nProcess Group PGID: \d+)?\n` + untrustedClose + `$`)
	signals   = map[string]int{"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGILL": 4, "SIGABRT": 6, "SIGFPE": 8, "SIGKILL": 9, "SIGSEGV": 11, "SIGPIPE": 13, "SIGTERM": 15}
)

func readOutput(tool string, response gjson.Result) output {
	var texts []string
	for _, part := range response.Get("llmContent").Array() {
		if text := cmp.Or(part.Str, part.Get("text").Str); text != "" {
			texts = append(texts, text)
		}
	}
	out := output{text: strings.Join(texts, "")}
	if message := response.Get("error.message"); message.Exists() { // which is all that the model gets
		return output{text: message.Str, exitCode: 1}
	}
	if tool == shellTool {
		out.unwrap(response.Get("returnDisplay").Str)
	}
	return out
}

// unwrap takes what Gemini CLI would show a person. That is the bare output, unless there is none, so it settles which
// lines are the command's own.
func (o *output) unwrap(display string) {
	if o.head = shellHead().FindString(o.text); o.head == "" {
		if strings.HasPrefix(display, "Blocked: ") {
			o.exitCode = 1
		}
		return
	}
	body, from := o.text[len(o.head):], 0
	if escaped := strings.ReplaceAll(display, untrustedClose, untrustedEscaped); strings.HasPrefix(body, escaped) {
		from = len(escaped)
	}
	from = max(from, len(body)-4096) // the tail is short
	at := shellTail().FindStringSubmatchIndex(body[from:])
	if at == nil {
		o.head = ""
		return
	}
	o.text, o.tail = strings.ReplaceAll(body[:from+at[0]], untrustedEscaped, untrustedClose), body[from+at[0]:]
	if o.text == "(empty)" && display != o.text {
		o.text = ""
	}
	o.exitCode = status(o.text, o.head, shellTail().FindStringSubmatch(o.tail))
}

func status(text, head string, tail []string) int32 {
	code, _ := strconv.ParseInt(tail[1], 10, 32) // none means 0
	switch signal, _ := strconv.Atoi(tail[2]); {
	case code == 0 && tail[2] != "":
		return int32(128 + cmp.Or(signal, signals[tail[2]]))
	case !strings.HasSuffix(head, "Output: ") && strings.HasPrefix(text, "Command was automatically cancelled"):
		return timedOut
	}
	return int32(code)
}

// with returns what the model would have been told if the tool had given text.
func (o *output) with(text string) string {
	if o.head != "" {
		text = cmp.Or(strings.ReplaceAll(text, untrustedClose, untrustedEscaped), "(empty)")
	}
	return o.head + text + o.tail
}
