package gateway

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// transcript is a conversation as the model and the harness see it: the agent's messages with the harness's edits.
type transcript struct {
	entries []entry
	agent   []wire.Message // from the latest request
	known   int            // how many of the agent's messages have joined entries
	told    int            // how many entries the harness has seen or written
	dropped int            // how many of those it must be told are gone
	edited  bool
}

// entry is a message that the harness wrote or, if that is nil, the place of one of the agent's.
type entry struct {
	written *abi.Message
	index   int
}

// take adopts a request's messages, unless a parallel request has already gone further.
func (h *transcript) take(messages []wire.Message, takenBack bool) {
	if len(messages) < h.known {
		return
	}
	if takenBack {
		h.dropLast()
	}
	h.agent = messages
	for ; h.known < len(messages); h.known++ {
		h.entries = append(h.entries, entry{index: h.known})
	}
}

// dropLast forgets the agent's last message. What the harness wrote after it stays, and is told again.
func (h *transcript) dropLast() {
	h.known--
	if at := slices.Index(h.entries, entry{index: h.known}); at >= 0 {
		h.entries = slices.Delete(h.entries, at, at+1)
		h.dropped, h.told = h.dropped+max(h.told-at, 0), min(h.told, at)
	}
}

func (h *transcript) message(e entry) abi.Message {
	if e.written != nil {
		return *e.written
	}
	return h.agent[e.index].Message
}

// news returns what the harness has not been told of, and counts it as told.
func (h *transcript) news() *abi.BeforeModel {
	out := &abi.BeforeModel{Dropped: uint32(h.dropped)}
	for _, e := range h.entries[h.told:] {
		out.Messages = append(out.Messages, h.message(e))
	}
	h.told, h.dropped = len(h.entries), 0
	return out
}

// add appends a message that the harness is yet to be told of.
func (h *transcript) add(role abi.Role, text string) {
	if strings.TrimSpace(text) != "" {
		h.entries, h.edited = append(h.entries, entry{written: &abi.Message{Role: role, Text: text}}), true
	}
}

// apply carries out d. After an error the transcript is of no more use.
func (h *transcript) apply(d *abi.BeforeModelDecision) (err error) {
	h.entries, err = history.Apply(h.entries, d, func(m abi.Message) entry { return entry{written: &m} }, h.message)
	h.told, h.edited = len(h.entries), h.edited || len(d.Edits)+len(d.Append) > 0
	return err
}

// render returns the raw messages to send, or nil if the agent's own will do.
func (h *transcript) render(f wire.Format) []string {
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
