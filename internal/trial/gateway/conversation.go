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

// A messagesHash identifies a list of messages. It covers only the parts that agents do not change when they resend a message.
type messagesHash [sha256.Size]byte

// extend returns the hash with m appended. It hashes m's tool-call ids, or its text if it has none, because agents alter
// the arguments that they echo, shorten old results, and move cache breakpoints.
func (c messagesHash) extend(m *abi.Message) messagesHash {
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

// A conversation is a series of requests, each of which extends the one before.
type conversation struct {
	name string
	// hash, prefixHash and requests are guarded by conversations.mu.
	hash, prefixHash messagesHash // hashes of the last request's messages, with and without the final message
	requests         int

	mu            sync.Mutex // held across before_model, so that the harness's copy of the history keeps in step
	history       editedHistory
	contextTokens uint64
	system        *string // the system prompt that was last passed to Episode.Prompt
}

// conversations finds the conversation that each request belongs to, since requests carry no id for it.
type conversations struct {
	mu                   sync.Mutex
	byHash, byPrefixHash map[messagesHash]*conversation
	count                int
}

// join returns the longest conversation that messages extends, or a new one. takenBack is true if the agent has withdrawn
// that conversation's last message. Call leave when the request is done.
func (cs *conversations) join(messages []wire.Message) (c *conversation, takenBack bool) {
	hashes := make([]messagesHash, len(messages)+1)
	for i := range messages {
		hashes[i+1] = hashes[i].extend(&messages[i].Message)
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for i := len(messages); i > 0 && c == nil; i-- {
		c = cs.byHash[hashes[i]]
		// The last request may have ended with a temporary message, such as the number of steps left, which the reply replaces.
		if c == nil && i < len(messages) && messages[i].Role == abi.RoleAssistant {
			c, takenBack = cs.byPrefixHash[hashes[i]]
		}
	}
	if c == nil {
		c = cs.start()
	}
	delete(cs.byHash, c.hash)
	if cs.byPrefixHash[c.prefixHash] == c {
		delete(cs.byPrefixHash, c.prefixHash)
	}
	c.hash, c.prefixHash = hashes[len(messages)], hashes[max(len(messages)-1, 0)]
	cs.byHash[c.hash], cs.byPrefixHash[c.prefixHash] = c, c
	c.requests++
	return c, takenBack
}

func (cs *conversations) start() *conversation {
	cs.count++
	if cs.count > 1 {
		return &conversation{name: strconv.Itoa(cs.count)}
	}
	cs.byHash, cs.byPrefixHash = map[messagesHash]*conversation{}, map[messagesHash]*conversation{}
	return &conversation{name: abi.MainConversation}
}

// leave ends a request that join began. After the last one it frees the agent's messages, so idle conversations cost little memory.
func (cs *conversations) leave(c *conversation) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.requests--
	if c.requests == 0 {
		c.history.agent = nil
	}
}

// An editedHistory is a conversation as the model and the harness see it: the agent's messages with the harness's edits.
type editedHistory struct {
	entries  []entry
	agent    []wire.Message // the agent's messages, from its latest request
	known    int            // how many of the agent's messages have been added to entries
	reported int            // how many entries the harness has seen or written
	dropped  int            // how many entries that the harness had seen were removed since the last before_model
	edited   bool
}

// An entry is a message that the harness wrote or, if written is nil, the index of one of the agent's messages.
type entry struct {
	written *abi.Message
	index   int
}

// update adds a request's new messages. It does nothing if a parallel request has already added more.
func (h *editedHistory) update(messages []wire.Message, takenBack bool) {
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

// dropLast removes the agent's last message. Messages that the harness wrote after it stay, and are reported to it again.
func (h *editedHistory) dropLast() {
	h.known--
	if at := slices.Index(h.entries, entry{index: h.known}); at >= 0 {
		h.entries = slices.Delete(h.entries, at, at+1)
		h.dropped += max(h.reported-at, 0)
		h.reported = min(h.reported, at)
	}
}

func (h *editedHistory) message(e entry) abi.Message {
	if e.written != nil {
		return *e.written
	}
	return h.agent[e.index].Message
}

// unreported returns the changes that the harness has not seen yet, and marks them as reported.
func (h *editedHistory) unreported() *abi.BeforeModel {
	out := &abi.BeforeModel{Dropped: uint32(h.dropped)}
	for _, e := range h.entries[h.reported:] {
		out.Messages = append(out.Messages, h.message(e))
	}
	h.reported, h.dropped = len(h.entries), 0
	return out
}

// add appends a message, unless it is blank. The harness sees it in the next before_model.
func (h *editedHistory) add(role abi.Role, text string) {
	if strings.TrimSpace(text) != "" {
		h.addMessages(abi.Message{Role: role, Text: text})
	}
}

func (h *editedHistory) addMessages(messages ...abi.Message) {
	for _, m := range messages {
		h.entries = append(h.entries, entry{written: &m})
	}
	h.edited = true
}

// apply carries out d's edits. After an error the history must not be used again.
func (h *editedHistory) apply(d *abi.BeforeModelDecision) (err error) {
	h.entries, err = history.Apply(h.entries, d, func(m abi.Message) entry { return entry{written: &m} }, h.message)
	h.reported = len(h.entries)
	h.edited = h.edited || len(d.Edits)+len(d.Append) > 0
	return err
}

// render returns the raw messages to send, or nil if the harness has made no edit.
func (h *editedHistory) render(f wire.Format) []string {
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
