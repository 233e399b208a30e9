package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// history is a conversation as the model and the harness see it: the agent's messages with the harness's edits.
type history struct {
	entries []entry
	agent   []wire.Message // from the latest request
	known   int            // how many of the agent's messages have joined entries
	told    int            // how many entries the harness has seen or written
	edited  bool
}

// entry is a message that the harness wrote or, if that is nil, the place of one of the agent's.
type entry struct {
	written *abi.Message
	index   int
}

// take adopts a request's messages, unless a parallel request has already gone further.
func (h *history) take(messages []wire.Message) {
	if len(messages) < h.known {
		return
	}
	for h.agent = messages; h.known < len(messages); h.known++ {
		h.entries = append(h.entries, entry{index: h.known})
	}
}

func (h *history) messages(from int) []abi.Message {
	var out []abi.Message
	for _, e := range h.entries[from:] {
		if e.written != nil {
			out = append(out, *e.written)
		} else {
			out = append(out, h.agent[e.index].Message)
		}
	}
	return out
}

// news returns the messages that the harness has not been told of, and counts them as told.
func (h *history) news() []abi.Message {
	out := h.messages(h.told)
	h.told = len(h.entries)
	return out
}

// add appends a message that the harness is yet to be told of.
func (h *history) add(role abi.Role, text string) {
	if strings.TrimSpace(text) != "" {
		h.entries, h.edited = append(h.entries, entry{written: &abi.Message{Role: role, Text: text}}), true
	}
}

// maxEdits bounds one decision's edits, each of which may move the whole history.
const maxEdits = 10_000

// apply carries out d. After an error the history is of no more use.
func (h *history) apply(d *abi.BeforeModelDecision) error {
	if len(d.Edits)+len(d.Append) == 0 {
		return nil
	}
	if len(d.Edits) > maxEdits {
		return fmt.Errorf("it makes %d edits, and the limit is %d; replace longer spans", len(d.Edits), maxEdits)
	}
	wasPaired := checkPairs(h.messages(0)) == nil // the agent's own mistakes are not the harness's
	for i, e := range d.Edits {
		if e.From > e.To || uint64(e.To) > uint64(len(h.entries)) {
			return fmt.Errorf("edit %d replaces the messages from %d to %d, but the history has %d", i+1, e.From, e.To, len(h.entries))
		}
		if err := h.replace(int(e.From), int(e.To), e.Messages); err != nil {
			return fmt.Errorf("edit %d: %w", i+1, err)
		}
	}
	if err := h.replace(len(h.entries), len(h.entries), d.Append); err != nil {
		return fmt.Errorf("append: %w", err)
	}
	if len(h.entries) == 0 {
		return errors.New("the edits leave no message; keep at least one")
	}
	if wasPaired {
		return checkPairs(h.messages(0))
	}
	return nil
}

func (h *history) replace(from, to int, messages []abi.Message) error {
	messages, err := checkMessages(messages)
	if err != nil {
		return err
	}
	entries := make([]entry, len(messages))
	for i := range messages {
		entries[i].written = &messages[i]
	}
	h.entries, h.edited = slices.Replace(h.entries, from, to, entries...), true
	h.told = len(h.entries)
	return nil
}

// render returns the raw messages to send, or nil if the agent's own will do.
func (h *history) render(f wire.Format) []string {
	if !h.edited {
		return nil
	}
	out := make([]string, 0, len(h.entries))
	for _, e := range h.entries {
		if e.written != nil {
			out = append(out, f.Encode(*e.written)...)
		} else {
			out = append(out, h.agent[e.index].Raw)
		}
	}
	return out
}
