package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// A step is one box in a conversation's page, such as a message, a tool call or an action of the harness.
type step struct {
	Class, Title string
	Edit         string // What the harness did to this step, if anything.
	Facts        []string
	Conversation string // The name of a sub-agent's conversation. It is empty for the main conversation.
	Blocks       []*block
	Unseen       bool   // Whether the step never reaches the model, so that the side-by-side view does not count it as a difference.
	extraKey     string // More text that the step's digest, from key, must cover, such as a tool's name.
}

// A block is one labelled text within a step, together with the original text if the harness changed it.
type block struct {
	Label    string
	text     string
	original *string

	// layOut fills these fields for the template. Open shows the original expanded, if the harness removed or replaced any of it.
	Text, Original []piece
	Edited, Open   bool
}

// add adds a labelled text to the step, unless it is empty and unedited. Like fact and factIf, it returns s for chaining.
func (s *step) add(label, text string, original *string) *step {
	if text != "" || original != nil {
		s.Blocks = append(s.Blocks, &block{Label: label, text: text, original: original})
	}
	return s
}

func (s *step) fact(text string) *step { return s.factIf(true, text) }

func (s *step) factIf(when bool, text string) *step {
	if when {
		s.Facts = append(s.Facts, text)
	}
	return s
}

func stepsOf(s *transcript.Transcript) (all []*step) {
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
	if s.End != nil && !finalTextIsShown(s) {
		all = append(all, (&step{Class: "user", Title: "Final text"}).add("", s.End.FinalText, nil))
	}
	return all
}

// finalTextIsShown reports whether an entry already shows the agent's final text. For a plain command, whose final text is whatever
// it printed, there may be no such entry.
func finalTextIsShown(s *transcript.Transcript) bool {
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
	case e.Hook == abi.HookBeforeModel && e.Original == nil:
		s.Edit = "added this"
	case e.Hook != abi.HookUnspecified:
		s.Edit = "edited this"
	}
	s.add("", e.Text, e.Original)
	return s.factIf(e.Images > 0, count(e.Images, "image")).factIf(e.Withdrawn, "for one call only").factIf(e.Unsent, unsent)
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
	s := &step{Class: "model", Title: "Model"}
	if e.Edited {
		s.Edit = "edited this"
	} else if e.Hook == abi.HookAfterModel {
		s.Edit = "kept this from the agent"
	}
	s.add("", e.Text, e.Original).fact(fmt.Sprintf("turn %d", e.Turn))
	if e.OriginalCalls != nil {
		s.add("The model's own calls", cmp.Or(showCalls(*e.OriginalCalls), "(none)"), nil)
	}
	a := e.Answer
	if a.Error != nil {
		s.Class = "model bad"
		return s.add("The call failed: "+a.Error.Kind.String(), cmp.Or(a.Error.Message, "no reason given"), nil)
	}
	s.fact(fmt.Sprintf("%s tokens in, %s out", commas(a.InputTokens), commas(a.OutputTokens)))
	return s.factIf(a.Finish == abi.FinishLength, "cut at the token limit").factIf(a.Finish == abi.FinishRefused, "declined")
}

func historyStep(e *transcript.Entry) *step {
	span := e.Span
	s := &step{Class: "harness", Title: "History"}
	s.Edit = fmt.Sprintf("replaced %s with %s", count(len(span.Removed), "message"), commas(len(span.Added)))
	s.add("", showMessages(span.Added), new(showMessages(span.Removed)))
	return s.fact(fmt.Sprintf("from message %d", span.From+1)).factIf(e.Unsent, unsent)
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
		b.WriteString(showCalls(m.ToolCalls))
		if len(m.Images) > 0 {
			fmt.Fprintf(&b, "[%s]\n", count(len(m.Images), "image"))
		}
	}
	return b.String()
}

// harnessStep returns the step for an action of the harness that is not a message, such as a log line or an effect.
func harnessStep(e *transcript.Entry) *step {
	s := (&step{Class: "harness", Unseen: true}).fact(e.Hook.String())
	switch e.Kind {
	case transcript.Note:
		s.Title = "Harness note"
	case transcript.Log:
		s.Title = "Harness log"
	case transcript.Ending:
		s.Title, s.Edit, s.Unseen = "Final text", "ended the episode", false
		if trace.IsSubAgentConversation(e.Conversation) {
			s.Edit = "ended the sub-agent"
		}
	case transcript.Fault:
		s.Title, s.Class, s.Unseen = "Harness fault", "harness bad", false
		s.add("", e.Fault.Cause, nil)
	case transcript.Settings:
		s.settings(e.Settings)
	case transcript.Effect:
		s.effect(e.Effect)
	}
	return s.add("", e.Text, nil)
}
