package wire

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
)

// ReviseAnswer returns the body of a reply to r that says m in place of what the model said. answer is the provider's body, whole or
// streamed, and reply is what was read from it. The new body is a stream if r asks for one, and keeps the model's reasoning and usage.
func ReviseAnswer(f Format, r *Request, answer string, reply *Reply, m abi.Message) (body string, _ *Reply, err error) {
	_, echo, err := ReadAnswer(f, answer)
	if err != nil {
		return "", nil, err
	}
	if blank(m.Text) && len(m.ToolCalls) == 0 {
		m.Text = placeholder
	}
	revised := &Reply{Model: reply.Model, Message: m, Finish: finishOf(m), Usage: reply.Usage, Cost: reply.Cost, Size: reply.Size}
	if staysCut(reply, m) {
		revised.Finish = abi.FinishLength
	}
	// A scripted model may give the same answer twice, and Claude Code joins messages that have the same id.
	id := shortHash(fmt.Sprint(len(r.Messages), answer))
	return f.writeRevised(r, id, f.Revise(r, echo, m), revised), revised, nil
}

// staysCut reports whether a reply that the model did not finish is still unfinished when it says m. An agent must not run half a
// call, or take half a text for the final answer.
func staysCut(reply *Reply, m abi.Message) bool {
	calls := reply.Message.ToolCalls
	switch {
	case reply.Finish != abi.FinishLength && !reply.MalformedCall:
		return false
	case len(m.ToolCalls) == 0:
		return true
	}
	return len(calls) > 0 && slices.Contains(m.ToolCalls, calls[len(calls)-1])
}

// finishOf returns the finish of a whole reply that says m.
func finishOf(m abi.Message) abi.Finish {
	if len(m.ToolCalls) > 0 {
		return abi.FinishToolCalls
	}
	return abi.FinishDone
}

func shortHash(s string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(s))) }

// finishWord returns the one of a format's three words that stands for a revised reply's finish, as JSON.
func finishWord(finish abi.Finish, done, toolCalls, length string) string {
	switch finish {
	case abi.FinishToolCalls:
		return Quote(toolCalls)
	case abi.FinishLength:
		return Quote(length)
	}
	return Quote(done)
}

// streamIfAsked returns the body of a whole reply in the form that r asks for.
func streamIfAsked(f Format, r *Request, body string) string {
	if r.Stream {
		return f.AsStream(body)
	}
	return body
}
