package gateway

import (
	"cmp"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
)

// origin is the model call that a reply came from. A sub-agent's has the main agent's latest turn.
type origin struct {
	turn         uint32
	conversation string
	sub          bool
}

type origins struct {
	mu        sync.Mutex
	latest    origin // of the main agent
	byCall    map[string]origin
	subAgents map[string]string // our names, which are the same in every episode, by the agent's ids
}

func (s *origins) record(o origin, calls []abi.ToolCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !o.sub {
		s.latest = o
	}
	if s.byCall == nil {
		s.byCall = map[string]origin{}
	}
	for _, c := range calls {
		if c.ID != "" {
			s.byCall[strings.Clone(c.ID)] = o // a copy, which does not keep the whole reply alive
		}
	}
}

func (s *origins) subAgent(id string) origin {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subAgents == nil {
		s.subAgents = map[string]string{}
	}
	id = id[:min(len(id), 200)]
	if s.subAgents[id] == "" {
		s.subAgents[strings.Clone(id)] = "sub-" + strconv.Itoa(len(s.subAgents)+1)
	}
	return origin{s.latest.turn, s.subAgents[id], true}
}

// of returns the turn that made a call, or else the latest.
func (s *origins) of(subAgent, callID string) origin {
	if subAgent != "" {
		return s.subAgent(subAgent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.byCall[callID], s.latest, origin{conversation: abi.MainConversation})
}
