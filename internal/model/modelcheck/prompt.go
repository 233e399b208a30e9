package modelcheck

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const (
	// fillerWords makes the prompt longer than 4,096 tokens, which is both Ollama's default context and the most
	// that a provider asks of a prompt before it caches it. A word is at least one token for any model.
	fillerWords = 5200
	// codeWord stands before the filler, in the part that a server drops from a prompt that is too long.
	codeWord = "marigold"
	// maxOutput leaves a model room to think before it calls the tool.
	maxOutput = 4096
)

var tool = abi.Tool{
	Name:        "report",
	Description: "Reports the code word.",
	Schema:      `{"type":"object","properties":{"word":{"type":"string","description":"The code word, or unknown."}},"required":["word"]}`,
}

// prompt is the same each time, so that a second check can read it from the provider's cache.
func prompt() string {
	const sentence = "These words only make this message long enough, and mean nothing.\n"
	filler := strings.Repeat(sentence, fillerWords/len(strings.Fields(sentence))+1)
	return "This is a test of the connection. The code word is " + codeWord + ".\n\n" + filler +
		"\nCall the tool " + tool.Name + " now, with the code word from the start of this message."
}

// request writes the call as the built-in agent would write its first.
func request(m *model.Model, effort abi.Effort) model.Call {
	format := wire.Named(m.Format())
	draft := wire.Draft{
		System:   "You answer only by calling a tool.",
		Messages: format.Encode(abi.Message{Role: abi.RoleUser, Text: prompt()}),
		Tools:    []abi.Tool{tool},
		Params:   abi.ModelParams{Model: m.Name, Effort: effort, MaxOutputTokens: maxOutput},
		Cache:    true,
		Stream:   true,
		AskUsage: true,
	}
	return model.Call{Format: format, Body: format.Compose(m.FitDraft(draft)), Stream: true}
}
