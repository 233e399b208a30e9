package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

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
