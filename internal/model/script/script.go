// Package script is a fake model that plays replies from a file, so that demos and tests need no API key.
package script

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A Script is a list of rules, each with the replies to play. It keeps no state and chooses each reply from the request alone,
// so one script can serve any number of episodes at once.
type Script struct {
	// Source is the script's text, as UTF-8 with LF line ends. Digest is "sha256:" and the hash of that text.
	Source []byte
	Digest string
	// ContextWindow is the size of the context that harnesses are told, in tokens, or 0. Longer requests are still answered.
	ContextWindow int64
	rules         []*rule
}

// ServeHTTP answers model requests in every API format, each at its usual URL path. It checks no API key.
func (s *Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if wire.At(r.URL.Path) == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	status, contentType, answer := s.Answer(r.URL.Path, string(body))
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer) // a client that left needs no answer
}

// Answer returns the HTTP response to a model request. path must be the URL path of one of [wire.Formats].
func (s *Script) Answer(path, body string) (status int, contentType, answer string) {
	path, _, _ = strings.Cut(path, "?")
	f := wire.At(path)
	r, err := wire.ParseAt(f, path, body)
	if err != nil {
		return http.StatusBadRequest, "application/json", f.WriteError(http.StatusBadRequest, err.Error())
	}
	reply := &wire.Reply{Message: s.nextReply(r)}
	size := len(reply.Message.Text)
	for _, c := range reply.Message.ToolCalls {
		size += len(c.Name) + len(c.Arguments)
	}
	reply.Usage.InputTokens, reply.Usage.OutputTokens = wire.EstimateTokens(len(body)), 1+wire.EstimateTokens(size)
	contentType = "application/json"
	if r.Stream {
		contentType = "text/event-stream"
	}
	return http.StatusOK, contentType, f.WriteReply(r, reply)
}

// nextReply finds the first rule that matches r, and returns its reply for this turn. The turn is the number of assistant
// messages so far. If no rule matches or its replies have run out, the reply is "Done.".
func (s *Script) nextReply(r *wire.Request) abi.Message {
	turn, task := 0, ""
	later := []string{""} // the user's texts and tool results after the task; the "" makes a rule without "seen" always match
	for _, m := range r.Messages {
		switch m.Role {
		case abi.RoleAssistant:
			turn++
		case abi.RoleUser:
			if task != "" {
				later = append(later, m.Text)
			}
			if turn == 0 { // some agents put a message of their own before the task
				task += m.Text + "\n"
			}
			for _, result := range m.ToolResults {
				later = append(later, result.Output)
			}
		}
	}
	i := slices.IndexFunc(s.rules, func(rule *rule) bool { return rule.matches(r.System, task, later) })
	if i < 0 || turn >= len(s.rules[i].Replies) {
		return abi.Message{Role: abi.RoleAssistant, Text: "Done."}
	}
	// Call ids include the rule's number, so that a sub-agent and its parent, which match different rules, do not share ids.
	m := s.rules[i].Replies[turn].message(i+1, turn, r.Tools)
	renameUsedIDs(m.ToolCalls, r.Messages)
	return m
}

// renameUsedIDs adds a suffix to each call id that the history already has, since a real provider's ids are unique. A script
// repeats a turn, and so its ids, when the history has been shortened.
func renameUsedIDs(calls []abi.ToolCall, history []wire.Message) {
	taken := map[string]bool{}
	for _, m := range history {
		for _, c := range m.ToolCalls {
			taken[c.ID] = true
		}
	}
	for i, c := range calls {
		for n := 2; taken[calls[i].ID]; n++ {
			calls[i].ID = fmt.Sprintf("%s_%d", c.ID, n)
		}
	}
}

func (r *rule) matches(system, task string, later []string) bool {
	return strings.Contains(task, r.Task) && strings.Contains(system, r.System) &&
		slices.ContainsFunc(later, func(s string) bool { return strings.Contains(s, r.Seen) })
}

func (r *reply) message(rule, turn int, offered []wire.Tool) abi.Message {
	m := abi.Message{Role: abi.RoleAssistant}
	add := func(name, arguments string) {
		call := agenttool.Adapt(abi.ToolCall{Name: name, Arguments: arguments}, offered)
		call.ID = fmt.Sprintf("call_%d_%d_%d", rule, turn+1, len(m.ToolCalls)+1)
		m.ToolCalls = append(m.ToolCalls, call)
	}
	if r.Text != nil {
		m.Text = *r.Text
	}
	if r.Bash != nil {
		add("bash", `{"command":`+wire.Quote(*r.Bash)+`}`)
	}
	for _, c := range r.Calls {
		add(c.Name, c.encoded)
	}
	return m
}
