// Package history applies a harness's decisions to a conversation. The gateway, the SDK's test kit and the readers of traces all
// use it, so that they agree. It is copied into authors' SDK folders, so it may import only abi and the standard library.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// maxEdits bounds the edits in one decision, since each edit may copy the whole history.
const maxEdits = 10_000

// Apply returns the history after the edits and appended messages of d. It does not modify entries. An entry is whatever the
// caller stores for a message: wrap makes an entry from a message that the harness wrote, and view returns an entry's message.
// The messages for one call only are checked, and do not join the history.
func Apply[E any](entries []E, d *abi.BeforeModelDecision, wrap func(abi.Message) E, view func(E) abi.Message) ([]E, error) {
	if d == nil {
		return entries, nil
	}
	if err := CheckPairs(d.AppendOnce); err != nil {
		return nil, fmt.Errorf("among the messages for this call only, %w", err)
	}
	if len(d.Edits)+len(d.Append) == 0 {
		return entries, nil
	}
	if len(d.Edits) > maxEdits {
		return nil, fmt.Errorf("it makes %d edits, and the limit is %d; replace longer spans", len(d.Edits), maxEdits)
	}
	edited := slices.Clone(entries)
	for i, e := range d.Edits {
		if e.From > e.To || uint64(e.To) > uint64(len(edited)) {
			return nil, fmt.Errorf("edit %d replaces the messages from %d to %d, but the history has %d", i+1, e.From, e.To, len(edited))
		}
		edited = slices.Replace(edited, int(e.From), int(e.To), convert(e.Messages, wrap)...)
	}
	edited = append(edited, convert(d.Append, wrap)...)
	if len(edited) == 0 {
		return nil, errors.New("the edits leave no message; keep at least one")
	}
	// A tool call without its result, or the reverse, is the harness's error only if the history had no such fault before the edits.
	if err := CheckPairs(convert(edited, view)); err != nil && CheckPairs(convert(entries, view)) == nil {
		return nil, err
	}
	return edited, nil
}

// Edit is [Apply] for a history of plain messages.
func Edit(messages []abi.Message, d *abi.BeforeModelDecision) ([]abi.Message, error) {
	same := func(m abi.Message) abi.Message { return m }
	return Apply(messages, d, same, same)
}

func convert[A, B any](from []A, f func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}

// CheckPairs returns an error if a tool call is not directly followed by its result, or if a result has no call.
func CheckPairs(messages []abi.Message) error {
	var calls []abi.ToolCall
	waiting := map[string]int{} // the number of calls without a result, by id, since some servers give every call the same id
	unanswered := func() error {
		for _, c := range calls {
			if waiting[c.ID] > 0 {
				return fmt.Errorf("the tool call %.80q is not directly followed by its result; keep or remove them together", c.ID)
			}
		}
		return nil
	}
	for _, m := range messages {
		for _, r := range m.ToolResults {
			waiting[r.CallID]--
			if waiting[r.CallID] < 0 {
				return fmt.Errorf("the tool result %.80q does not follow its call; keep or remove them together", r.CallID)
			}
		}
		if len(m.ToolResults) > 0 && m.Text == "" && len(m.Images) == 0 {
			continue // the next message may hold more results for the same calls
		}
		if err := unanswered(); err != nil {
			return err
		}
		calls = m.ToolCalls
		for _, c := range calls {
			waiting[c.ID]++
		}
	}
	return unanswered()
}

// Params returns p with each field that is set in over replaced by that value. over may be nil.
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

// Reply returns a model's reply after a harness's after_model decision, which may be nil. A call without an id is given one that
// depends only on the turn and its position.
func Reply(reply abi.Message, d *abi.AfterModelDecision, turn uint32) abi.Message {
	if d == nil {
		return reply
	}
	if d.Text != nil {
		reply.Text = *d.Text
	}
	if d.ToolCalls != nil {
		reply.ToolCalls = slices.Clone(d.ToolCalls.Calls)
		for i, c := range reply.ToolCalls {
			reply.ToolCalls[i].ID = cmp.Or(c.ID, fmt.Sprintf("h%05d%03d", turn, i+1)) // Mistral accepts only nine letters and digits
		}
	}
	return reply
}

// Output returns a tool's output after a harness's after_tool decision. Appended text starts on a line of its own.
func Output(output string, d *abi.AfterToolDecision) string {
	if d.Output != nil {
		output = *d.Output
	}
	if d.Append != "" && output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return output + d.Append
}
