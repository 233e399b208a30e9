package gateway

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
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
