package transcript

import "github.com/cavesson-dev/cavesson/abi"

// effect writes a harness's call of an effect, and its reply.
func (w *textWriter) effect(hook abi.Hook, e *EffectCall) {
	w.mark("HARNESS %v: called the effect %v", hook, e.Call.Effect())
	switch c := e.Call; {
	case c.Exec != nil:
		w.quote(c.Exec.Command)
	case c.Model != nil: // The earlier messages are mostly a copy of the conversation.
		w.field("its system prompt", c.Model.System)
		w.field("its last message", messagesText(c.Model.Messages[max(0, len(c.Model.Messages)-1):]))
	case c.Attempt != nil:
		w.field("added to the task", c.Attempt.AppendTask)
	case c.ReadFile != nil:
		w.quote(c.ReadFile.Path)
	case c.WriteFile != nil:
		w.quote(c.WriteFile.Path)
		w.field("its content", c.WriteFile.Content)
	}
	switch r := e.Reply; {
	case r == nil:
		w.mark("the episode ended before the effect did")
	case r.Error != nil:
		w.mark("the effect failed: %v", r.Error.Kind)
		w.quote(r.Error.Message)
	case r.Exec != nil:
		w.mark("the effect's output; exit status %d%s", r.Exec.ExitCode, when(r.Exec.TimedOut, "; timed out"))
		w.quote(r.Exec.Output)
	case r.Model != nil:
		w.field("the effect's reply", messagesText([]abi.Message{{Role: abi.RoleAssistant, Text: r.Model.Text, ToolCalls: r.Model.ToolCalls}}))
	case r.Attempt != nil:
		w.mark("attempt %d, which has a transcript of its own, was ended by %.80q", r.Attempt.Number, r.Attempt.EndedBy)
		w.quote(r.Attempt.FinalText)
		if check := r.Attempt.Check; check != nil {
			w.mark("its check; exit status %d", check.ExitCode)
			w.quote(check.Output)
		}
	case r.ReadFile != nil:
		w.field("its content", r.ReadFile.Content)
	case r.Agent != nil:
		w.mark("the sub-agent, whose conversation follows, was ended by %.80q", r.Agent.EndedBy)
	}
}
