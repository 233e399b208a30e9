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

// callSteps returns the steps for a tool call and its output. inner is true for a call that is in no reply of the model,
// such as one made by a script that the model wrote.
func callSteps(c *transcript.Call, inner bool) []*step {
	call := &step{Class: "call", Title: "Tool call", extraKey: c.Name}
	call.factIf(c.Name != "", name(c.Name)).factIf(inner, "made by the agent")
	if c.ByHarness {
		call.Edit = "wrote this"
	}
	written := cmp.Or(c.Command, c.Arguments)
	if c.Rewritten == nil {
		call.add("", written, nil)
	} else {
		call.add("", *c.Rewritten, &written).Edit = "rewrote this"
	}
	if c.Output == nil {
		return []*step{call}
	}
	output := (&step{Class: "output", Title: "Output"}).add("", *c.Output, unedited(c))
	switch {
	case c.Denied:
		output.Edit = "denied the call"
	case c.Answered:
		output.Edit = "answered the call"
	case c.Original != nil:
		output.Edit = "edited this"
	}
	if c.ExitCode != nil && *c.ExitCode != 0 {
		output.fact(fmt.Sprintf("exit status %d", *c.ExitCode))
	} else {
		output.factIf(c.IsError, "an error")
	}
	return []*step{call, output.factIf(*c.Output == "", "empty").factIf(!c.Sent && !inner, unsent)}
}

// unedited returns the output that the model would have seen without the harness's edit, or nil if there was no edit.
// It keeps any text that the agent added around the output, so that this text is not marked as the harness's change.
func unedited(c *transcript.Call) *string {
	if c.Original == nil {
		return nil
	}
	if written := strings.TrimSpace(*c.Written); written != "" && strings.Contains(*c.Output, written) && *c.Output != *c.Written {
		return new(strings.Replace(*c.Output, written, strings.TrimSpace(*c.Original), 1))
	}
	return c.Original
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

func (s *step) effect(w *transcript.EffectCall) {
	s.Title = "Harness effect"
	s.fact(w.Call.Effect().String())
	if c := w.Call.Exec; c != nil {
		s.add("Command", c.Command, nil).add("Input", c.Stdin, nil)
	}
	if c := w.Call.Model; c != nil {
		s.add("System prompt", c.System, nil).add("Messages", showMessages(c.Messages), nil).add("Tools", showTools(c.Tools), nil)
	}
	if c := w.Call.Attempt; c != nil {
		s.add("Added to the task", c.AppendTask, nil).add("Input", c.Input, nil).factIf(c.From != 0, fmt.Sprintf("from attempt %d", c.From))
	}
	if c := w.Call.ReadFile; c != nil {
		s.add("File read", c.Path, nil)
	}
	if c := w.Call.WriteFile; c != nil {
		s.add("File written", c.Path, nil).factIf(c.Executable, "executable").file(c.Content)
	}
	if c := w.Call.Agent; c != nil {
		s.add("Task", c.Task, nil).add("Tools", strings.Join(c.Tools, "\n"), nil)
	}
	switch r := w.Reply; {
	case r == nil:
		s.fact("the episode ended first")
	case r.Error != nil:
		s.add("It failed: "+r.Error.Kind.String(), cmp.Or(r.Error.Message, "no reason given"), nil)
	case r.Exec != nil:
		s.add("Output", r.Exec.Output, nil)
		s.factIf(r.Exec.ExitCode != 0, fmt.Sprintf("exit status %d", r.Exec.ExitCode)).factIf(r.Exec.TimedOut, "timed out")
	case r.Model != nil:
		s.add("Reply", r.Model.Text, nil).add("Tool calls", showCalls(r.Model.ToolCalls), nil)
	case r.Attempt != nil:
		s.attempt(r.Attempt)
	case r.ReadFile != nil:
		s.file(r.ReadFile.Content)
	case r.Agent != nil:
		s.subAgent(r.Agent)
	}
}

func (s *step) attempt(a *abi.AttemptReply) {
	var files strings.Builder
	for _, f := range a.Files {
		files.WriteString(f.Path)
		if f.Deleted {
			files.WriteString(" (deleted)")
		}
		files.WriteString("\n")
	}
	s.fact(fmt.Sprintf("attempt %d, ended by %s", a.Number, name(a.EndedBy)))
	s.add("Final text", a.FinalText, nil).add("Files", files.String(), nil)
	if a.Check != nil {
		s.add(fmt.Sprintf("Its check ended with status %d", a.Check.ExitCode), cmp.Or(a.Check.Output, "(no output)"), nil)
	}
}
