package report

import (
	"cmp"
	"encoding/json"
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

// callSteps takes inner for a call that no reply holds, such as one from a script that the model wrote.
func callSteps(c *transcript.Call, inner bool) []*step {
	call := (&step{Class: "call", Title: "Tool call", stands: c.Name}).fact(c.Name != "", name(c.Name)).fact(inner, "made by the agent")
	if written := cmp.Or(c.Command, c.Arguments); c.Rewritten == nil {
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
		output.fact(true, fmt.Sprintf("exit status %d", *c.ExitCode))
	} else {
		output.fact(c.IsError, "an error")
	}
	return []*step{call, output.fact(*c.Output == "", "empty").fact(!c.Sent && !inner, unsent)}
}

// unedited puts the tool's own output where the harness's stands, so that what the agent added around it is not
// marked as the harness's doing.
func unedited(c *transcript.Call) *string {
	if c.Original == nil {
		return nil
	}
	if written := strings.TrimSpace(*c.Written); written != "" && strings.Contains(*c.Output, written) && *c.Output != *c.Written {
		return new(strings.Replace(*c.Output, written, strings.TrimSpace(*c.Original), 1))
	}
	return c.Original
}

// harnessStep tells what a harness did beside the conversation.
func harnessStep(e *transcript.Entry) *step {
	s := (&step{Class: "harness", Unseen: true}).fact(true, e.Hook.String())
	switch e.Kind {
	case transcript.Note:
		s.Title = "Harness note"
	case transcript.Log:
		s.Title = "Harness log"
	case transcript.Ending:
		s.Title, s.Edit, s.Unseen = "Final text", "ended the episode", false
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

func (s *step) settings(setup *transcript.Setup) {
	s.Title, s.Edit, s.Unseen = "Tools and parameters", "set these", false
	var tools strings.Builder
	for _, t := range setup.Tools {
		fmt.Fprintf(&tools, "%s: %s\n%s\n", t.Name, t.Description, t.Schema)
	}
	s.add("Tools added", tools.String(), nil).add("Tools hidden", strings.Join(setup.Hidden, "\n"), nil)
	if setup.Params != nil {
		params, _ := json.Marshal(setup.Params) // it came from JSON
		s.add("Model parameters", string(params), nil)
	}
}

func (s *step) effect(w *transcript.Work) {
	s.Title = "Harness effect"
	s.fact(true, w.Call.Effect().String())
	if c := w.Call.Exec; c != nil {
		s.add("Command", c.Command, nil).add("Input", c.Stdin, nil)
	}
	if c := w.Call.Model; c != nil {
		s.add("System prompt", c.System, nil).add("Messages", showMessages(c.Messages), nil)
	}
	if c := w.Call.Attempt; c != nil {
		s.add("Added to the task", c.AppendTask, nil).add("Input", c.Input, nil).fact(c.From != 0, fmt.Sprintf("from attempt %d", c.From))
	}
	switch r := w.Reply; {
	case r == nil:
		s.fact(true, "the episode ended first")
	case r.Error != nil:
		s.add("It failed: "+r.Error.Kind.String(), cmp.Or(r.Error.Message, "no reason given"), nil)
	case r.Exec != nil:
		s.add("Output", r.Exec.Output, nil).fact(r.Exec.ExitCode != 0, fmt.Sprintf("exit status %d", r.Exec.ExitCode)).fact(r.Exec.TimedOut, "timed out")
	case r.Model != nil:
		s.add("Reply", r.Model.Text, nil)
	case r.Attempt != nil:
		s.attempt(r.Attempt)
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
	s.fact(true, fmt.Sprintf("attempt %d, ended by %s", a.Number, name(a.EndedBy)))
	s.add("Final text", a.FinalText, nil).add("Files", files.String(), nil)
	if a.Check != nil {
		s.add(fmt.Sprintf("Its check ended with status %d", a.Check.ExitCode), cmp.Or(a.Check.Output, "(no output)"), nil)
	}
}
