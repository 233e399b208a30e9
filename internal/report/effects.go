package report

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// effect shows a harness's call of an effect, and its reply.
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

// file shows the content of a file that a harness has read or written, if that is text, and its size.
func (s *step) file(content string) {
	s.fact(count(len(content), "byte"))
	if !utf8.ValidString(content) || strings.ContainsRune(content, 0) {
		s.fact("not text")
		return
	}
	s.add("Content", content, nil)
}

// subAgent shows how a harness's sub-agent ended. Its conversation follows as steps of its own.
func (s *step) subAgent(r *abi.AgentReply) {
	s.fact(fmt.Sprintf("%s, ended by %s", count(int(r.ModelCalls), "model call"), name(r.EndedBy)))
	s.add("Final text", r.Text, nil)
}
