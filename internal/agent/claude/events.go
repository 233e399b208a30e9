package claude

import (
	"cmp"
	"io"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Events takes the last result: there is one more after each background task, and its totals cover the whole session.
func (claude) Events(stdout io.Reader) (e adapter.Events) {
	for event := range adapter.Lines(stdout) {
		switch event.Get("type").Str {
		case "assistant":
			// It writes its own error messages under the name <synthetic>.
			if name := event.Get("message.model").Str; name != "" && name != "<synthetic>" && len(e.Models) < 8 && !slices.Contains(e.Models, name) {
				e.Models = append(e.Models, name)
			}
		case "result":
			e.Terminal, e.FinalText, e.Failure, e.Usage = true, event.Get("result").Str, "", budget.Usage{}
			if subtype := event.Get("subtype").Str; event.Get("is_error").Bool() || subtype != "success" { // either may say success
				e.FinalText, e.Failure = "", cmp.Or(e.FinalText, event.Get("errors.0").Str, subtype, "it reports an error")
			}
			for _, u := range event.Get("modelUsage").ForEach {
				e.Usage.InputTokens += u.Get("inputTokens").Int() + u.Get("cacheReadInputTokens").Int() + u.Get("cacheCreationInputTokens").Int()
				e.Usage.OutputTokens += u.Get("outputTokens").Int()
			}
		}
	}
	return e
}
