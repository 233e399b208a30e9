package trace

import (
	"strconv"
	"strings"
)

// A sub-agent that a harness runs has its records between the call of that effect and its reply, each inside a [Record.SubAgent]. They
// read like a small trace without a header: a prompt, an aside for each reply, the calls of its instance's tool hooks, and an end.

// InSubAgent returns r as a record of a harness's sub-agent.
func InSubAgent(r Record) *Record { return &Record{Type: TypeSubAgent, SubAgent: &r} }

// subAgentPrefix keeps the conversations of a harness's sub-agents apart from those of the agent's own, which start with "sub-".
const subAgentPrefix = "harness-"

// SubAgentConversation names the conversation of a harness's sub-agent. number counts from 1.
func SubAgentConversation(number int) string { return subAgentPrefix + strconv.Itoa(number) }

// IsSubAgentConversation reports whether a conversation is that of a harness's sub-agent.
func IsSubAgentConversation(name string) bool { return strings.HasPrefix(name, subAgentPrefix) }
