// Compact lets an episode outlast the model's context. Near the limit, or when the provider says that a request is too
// long, it replaces the middle of the history with a summary. The idea is from Terminus-2.
package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const (
	nearLimit = 100_000 // tokens; it suits a context of 128,000

	// In bytes, at about four to a token.
	recentBytes  = 40_000  // stay word for word
	promptBytes  = 300_000 // go to the side call, at most
	summaryBytes = 8_000
)

const request = `You are handing this work over to someone who will see the task but not the log. Summarise the log: what was
done and found, which files changed, what failed and why, and what is left. Keep names, paths and numbers exact.`

type conversation struct {
	task      int  // how many messages come before the model's first
	shrinks   bool // whether the last request held anything but those
	overflown bool // the last request was too long
}

var conversations = map[string]*conversation{}

func init() {
	harness.Needs(harness.EffectModel)
	harness.BeforeModel(compact)

	harness.AfterModel(func(r *harness.ModelReply) {
		c := conversations[r.Conversation]
		tooLong := r.Err != nil && r.Err.Kind == harness.ErrorTooLong
		// One retry drops all that can be dropped, so a second error in a row goes to the agent.
		c.overflown = tooLong && c.shrinks && !c.overflown
		if c.overflown {
			r.Retry("")
		}
	})
}

func compact(r *harness.ModelRequest) {
	c := conversations[r.Conversation]
	if c == nil {
		c = &conversation{task: len(r.Messages)}
		if i := slices.IndexFunc(r.Messages, fromModel); i >= 0 {
			c.task = i
		}
		conversations[r.Conversation] = c
	}
	c.shrinks = len(r.Messages) > c.task
	if !c.overflown && r.ContextTokens+len(render(r.New))/4 < nearLimit {
		return
	}
	end := len(r.Messages)
	if !c.overflown {
		end = recent(r.Messages, c.task)
	}
	log := render(r.Messages[c.task:end])
	// Do not pay for a summary of a short log. If the task's text alone fills the context, that would happen on every turn.
	if !c.overflown && len(log) < 2*summaryBytes {
		return
	}
	summary := summarise(r, render(r.Messages[:c.task]), log)
	r.Replace(c.task, end, harness.User("Your work so far, in short:\n\n"+clip(summary, summaryBytes)))
}

func fromModel(m harness.Message) bool { return m.Role == harness.RoleAssistant }

// recent returns where the messages to keep begin. That is at one of the model's, so no result loses its call.
func recent(messages []harness.Message, first int) int {
	begin, size := len(messages), 0
	for i := len(messages) - 1; i >= first; i-- {
		size += len(render(messages[i : i+1]))
		if size > recentBytes {
			break
		}
		if fromModel(messages[i]) {
			begin = i
		}
	}
	return begin
}

// summarise returns the log itself if no side call gives a summary: its two ends are better than nothing.
func summarise(r *harness.ModelRequest, task, log string) string {
	room := min(len(log), promptBytes)
	for range min(3, r.Left.ModelCalls-1) { // the agent's own call must still fit the budget
		summary, err := harness.Ask("Task:\n" + clip(task, summaryBytes) + "\nLog:\n" + clip(log, room) + "\n" + request)
		if err == nil && strings.TrimSpace(summary) != "" {
			return summary
		}
		if failure := new(harness.Error); !errors.As(err, &failure) || failure.Kind != harness.ErrorTooLong {
			break
		}
		room /= 3
	}
	r.Note("no summary, so only the ends of the log stay")
	return log
}

// render writes messages as plain text, which a side call takes without the agent's tools.
func render(messages []harness.Message) string {
	var b strings.Builder
	for _, m := range messages {
		for _, result := range m.ToolResults {
			fmt.Fprintf(&b, "result: %s\n", result.Output)
		}
		if m.Text != "" {
			fmt.Fprintf(&b, "%v: %s\n", m.Role, m.Text)
		}
		for _, call := range m.ToolCalls {
			fmt.Fprintf(&b, "call: %s %s\n", call.Name, call.Arguments)
		}
	}
	return b.String()
}

func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n/2]+"\n[cut]\n"+text[len(text)-n/2:], "")
}

func main() {}
