package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// A step is one card of a conversation.
type step struct {
	Class, Title string
	// Edit says what the harness did here.
	Edit         string
	Facts        []string
	Conversation string // empty for the main one
	Parts        []*part
	// Unseen steps never reach the model, so two trials do not part at one.
	Unseen bool
	stands string // what tells this step from others beside its text
}

// A part is a text, and the original if the harness changed it.
type part struct {
	Label    string
	text     string
	original *string

	Text, Original []piece
	Edited         bool
	// Open says that the original holds something that the text does not.
	Open bool
}

func (s *step) add(label, text string, original *string) *step {
	if text != "" || original != nil {
		s.Parts = append(s.Parts, &part{Label: label, text: text, original: original})
	}
	return s
}

func (s *step) fact(when bool, text string) *step {
	if when {
		s.Facts = append(s.Facts, text)
	}
	return s
}

func steps(s *transcript.Transcript) (all []*step) {
	for _, e := range s.Entries {
		from := len(all)
		if first := entryStep(e); first != nil {
			all = append(all, first)
		}
		for _, c := range e.Calls {
			all = append(all, callSteps(c, e.Kind == transcript.Tool)...)
		}
		for _, s := range all[from:] {
			if e.Conversation != abi.MainConversation {
				s.Conversation = name(e.Conversation)
			}
		}
	}
	if s.End != nil && !said(s) {
		all = append(all, (&step{Class: "user", Title: "Final text"}).add("", s.End.FinalText, nil))
	}
	return all
}

// said reports whether the final text is already on the page. A command's is whatever it printed.
func said(s *transcript.Transcript) bool {
	final := strings.TrimSpace(s.End.FinalText)
	return final == "" || slices.ContainsFunc(s.Entries, func(e *transcript.Entry) bool {
		return (e.Kind == transcript.Reply || e.Kind == transcript.Ending) && strings.TrimSpace(e.Text) == final
	})
}

func entryStep(e *transcript.Entry) *step {
	switch e.Kind {
	case transcript.Prompt, transcript.Message:
		return messageStep(e)
	case transcript.Reply:
		return replyStep(e)
	case transcript.History:
		return historyStep(e)
	case transcript.Tool:
		return nil
	}
	return harnessStep(e)
}

const unsent = "not sent to the model"

func messageStep(e *transcript.Entry) *step {
	s := &step{Class: "user", Title: author(e.Role)}
	if e.Kind == transcript.Prompt {
		s.Title = "System prompt"
	}
	switch {
	case e.Hook == abi.HookStop:
		s.Edit = "refused the stop"
	case e.Hook == abi.HookAfterModel:
		s.Edit = "asked for another reply"
	case e.Hook == abi.HookBeforeModel:
		s.Edit = "added this"
	case e.Hook != abi.HookUnspecified:
		s.Edit = "edited this"
	}
	return s.add("", e.Text, e.Original).fact(e.Images > 0, count(e.Images, "image")).fact(e.Passing, "for one call only").fact(e.Unsent, unsent)
}

func author(role abi.Role) string {
	switch role {
	case abi.RoleAssistant:
		return "Earlier reply"
	case abi.RoleSystem:
		return "System"
	}
	return "User"
}

func replyStep(e *transcript.Entry) *step {
	s, a := &step{Class: "model", Title: "Model"}, e.Answer
	if e.Hook == abi.HookAfterModel {
		s.Edit = "kept this from the agent"
	}
	s.add("", e.Text, nil).fact(true, fmt.Sprintf("turn %d", e.Turn))
	if a.Error != nil {
		s.Class = "model bad"
		return s.add("The call failed: "+a.Error.Kind.String(), cmp.Or(a.Error.Message, "no reason given"), nil)
	}
	s.fact(true, fmt.Sprintf("%s tokens in, %s out", commas(a.InputTokens), commas(a.OutputTokens)))
	return s.fact(a.Finish == abi.FinishLength, "cut at the token limit").fact(a.Finish == abi.FinishRefused, "declined")
}

func historyStep(e *transcript.Entry) *step {
	span := e.Span
	s := &step{Class: "harness", Title: "History", Edit: fmt.Sprintf("replaced %s with %s", count(len(span.Removed), "message"), commas(len(span.Added)))}
	return s.add("", showMessages(span.Added), new(showMessages(span.Removed))).fact(true, fmt.Sprintf("from message %d", span.From+1)).fact(e.Unsent, unsent)
}

func showMessages(messages []abi.Message) string {
	var b strings.Builder
	for _, m := range messages {
		for _, r := range m.ToolResults {
			fmt.Fprintf(&b, "[output] %s\n", strings.TrimSuffix(r.Output, "\n"))
		}
		if m.Text != "" {
			fmt.Fprintf(&b, "[%v] %s\n", m.Role, strings.TrimSuffix(m.Text, "\n"))
		}
		for _, c := range m.ToolCalls {
			fmt.Fprintf(&b, "[call of %s] %s\n", c.Name, cmp.Or(c.Command, c.Arguments))
		}
		if len(m.Images) > 0 {
			fmt.Fprintf(&b, "[%s]\n", count(len(m.Images), "image"))
		}
	}
	return b.String()
}
