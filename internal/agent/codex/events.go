package codex

import (
	"cmp"
	"io"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Events finds no model: the stream names none. Its "error" events may be warnings, so only the turn's end decides.
func (codex) Events(stdout io.Reader) (e adapter.Events) {
	for line := range adapter.Lines(stdout) {
		switch line.Get("type").Str {
		case "item.completed":
			if item := line.Get("item"); item.Get("type").Str == "agent_message" {
				e.FinalText = item.Get("text").Str
			}
		case "turn.completed":
			u := line.Get("usage")
			e.Terminal, e.Usage = true, budget.Usage{
				InputTokens: u.Get("input_tokens").Int(), CachedTokens: u.Get("cached_input_tokens").Int(),
				CacheWriteTokens: u.Get("cache_write_input_tokens").Int(), OutputTokens: u.Get("output_tokens").Int(),
			}
		case "turn.failed":
			e.Terminal, e.Failure = true, cmp.Or(line.Get("error.message").Str, "the turn failed")
		}
	}
	return e
}
