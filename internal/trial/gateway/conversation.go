package gateway

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// chain identifies a list of messages by what agents do not change when they send it again.
type chain [sha256.Size]byte

// extend anchors m on its tool-call ids, or else on its text: agents alter the arguments that they echo, shorten
// old results, and move cache breakpoints.
func (c chain) extend(m *abi.Message) chain {
	b := append(c[:], byte(m.Role))
	add := func(kind byte, s string) { b = append(binary.AppendUvarint(append(b, kind), uint64(len(s))), s...) }
	for _, call := range m.ToolCalls {
		add('c', call.ID)
	}
	for _, result := range m.ToolResults {
		add('r', result.CallID)
	}
	if len(m.ToolCalls)+len(m.ToolResults) == 0 {
		add('t', m.Text)
	}
	return sha256.Sum256(b)
}

// conversation is a series of requests, each of which extends the one before.
type conversation struct {
	name string
	// These three belong to the lock of conversations.
	tip, stem chain // of the last request, with and without its last message
	requests  int

	mu            sync.Mutex // held across before_model, so that the harness's copy of the history keeps in step
	history       transcript
	contextTokens uint64
	system        *string // as last reported
}

type conversations struct {
	mu            sync.Mutex
	byTip, byStem map[chain]*conversation
	count         int
}

// join returns the longest conversation that messages extends, or a new one, and whether they take back its last
// message. Call leave when the request is done.
func (cs *conversations) join(messages []wire.Message) (c *conversation, takenBack bool) {
	chains := make([]chain, len(messages)+1)
	for i := range messages {
		chains[i+1] = chains[i].extend(&messages[i].Message)
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for i := len(messages); i > 0 && c == nil; i-- {
		// A reply may stand where the last request had a passing message, such as the number of steps left.
		if c = cs.byTip[chains[i]]; c == nil && i < len(messages) && messages[i].Role == abi.RoleAssistant {
			c, takenBack = cs.byStem[chains[i]]
		}
	}
	if c == nil {
		c = cs.start()
	}
	delete(cs.byTip, c.tip)
	if cs.byStem[c.stem] == c {
		delete(cs.byStem, c.stem)
	}
	c.tip, c.stem = chains[len(messages)], chains[max(len(messages)-1, 0)]
	cs.byTip[c.tip], cs.byStem[c.stem] = c, c
	c.requests++
	return c, takenBack
}

func (cs *conversations) start() *conversation {
	cs.count++
	if cs.count > 1 {
		return &conversation{name: strconv.Itoa(cs.count)}
	}
	cs.byTip, cs.byStem = map[chain]*conversation{}, map[chain]*conversation{}
	return &conversation{name: abi.MainConversation}
}

// leave lets go of the agent's messages once no request needs them, so that idle conversations cost little memory.
func (cs *conversations) leave(c *conversation) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.requests--
	if c.requests == 0 {
		c.history.agent = nil
	}
}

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
