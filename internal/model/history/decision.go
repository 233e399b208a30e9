package history

import (
	"cmp"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// Params returns p with the fields that are set in over, which may be nil.
func Params(p abi.ModelParams, over *abi.ModelParams) abi.ModelParams {
	if over == nil {
		return p
	}
	return abi.ModelParams{
		Model:           cmp.Or(over.Model, p.Model),
		Effort:          cmp.Or(over.Effort, p.Effort),
		Temperature:     cmp.Or(over.Temperature, p.Temperature),
		MaxOutputTokens: cmp.Or(over.MaxOutputTokens, p.MaxOutputTokens),
	}
}

// Output returns a tool's output after d. An addition starts on a line of its own.
func Output(output string, d *abi.AfterToolDecision) string {
	if d.Output != nil {
		output = *d.Output
	}
	if d.Append != "" && output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return output + d.Append
}
