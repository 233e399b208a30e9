package builtin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// An agent holds the state of one task's conversation.
type agent struct {
	gateway *client
	model   string
	target  wire.Target
	stream  bool
	hasTape bool
	tool    tool
	history []string // the conversation, as JSON messages in the API's format
}

// solve works until the model replies without a tool call and the stop hook accepts. It returns that reply's text.
//
// The stop hook is not fired when the model refuses or the agent gives up: it would report finished work, and the harness's answer
// would turn a failure into an ordinary end. A harness can step in at after_model, which sees every reply.
func (a *agent) solve(instruction string) (string, error) {
	next := abi.Message{Role: abi.RoleUser, Text: instruction}
	unfinishedInARow := 0
	for {
		reply, err := a.ask(next)
		if err != nil {
			return "", err
		}
		if reply.Finish == abi.FinishRefused {
			return "", refusal(reply)
		}
		if unfinished(reply) {
			unfinishedInARow++
		} else {
			unfinishedInARow = 0
		}
		if unfinishedInARow > maxUnfinished {
			return "", gaveUp(reply)
		}
		next = abi.Message{Role: abi.RoleUser}
		switch {
		case len(reply.Message.ToolCalls) > 0:
			next.ToolResults, err = a.callTools(reply)
			if err != nil {
				return "", err
			}
		case reply.MalformedCall:
			next.Text = afterMalformed
		case reply.Finish == abi.FinishLength:
			next.Text = afterCut
		default:
			d, err := a.gateway.fire(&abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: reply.Message.Text}})
			if err != nil {
				return "", err
			}
			if d.Stop == nil || d.Stop.ContinueWith == nil {
				return reply.Message.Text, nil
			}
			next.Text = *d.Stop.ContinueWith
		}
	}
}

// callTools runs a reply's tool calls in order. If the reply was cut off at the output limit, the last call gets an error instead:
// servers close the JSON of such a call, and half a command can do harm.
func (a *agent) callTools(reply *wire.Reply) ([]abi.ToolResult, error) {
	var results []abi.ToolResult
	calls := reply.Message.ToolCalls
	for i, call := range calls {
		if reply.Finish == abi.FinishLength && i == len(calls)-1 {
			return append(results, abi.ToolResult{CallID: call.ID, Output: afterCutCall, IsError: true}), nil
		}
		result, err := a.callTool(call)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// ask sends m to the model, and adds both m and the reply to the history. The reply is kept as it came, with any reasoning
// and signatures. If its tool calls cannot be answered, only its text is kept, and it is returned without those calls.
func (a *agent) ask(m abi.Message) (*wire.Reply, error) {
	format := a.gateway.format
	a.history = append(a.history, format.Encode(m)...)
	reply, echo, err := a.gateway.complete(a.model, a.stream, format.Compose(wire.Draft{
		System:   a.tool.prompt(),
		Messages: a.history,
		Tools:    []abi.Tool{a.tool.definition()},
		Params:   abi.ModelParams{Model: a.model},
		Target:   a.target,
		Cache:    true,
		Stream:   a.stream,
	}))
	if fault, ok := errors.AsType[*wire.Fault](err); ok && fault.MalformedCall() {
		reply, err = &wire.Reply{MalformedCall: true, FinishReason: fault.Message}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the model call failed: %w", err)
	}
	if callsUsable(reply) {
		a.history = append(a.history, echo)
		return reply, nil
	}
	reply.Message = abi.Message{Role: abi.RoleAssistant, Text: cmp.Or(strings.TrimSpace(reply.Message.Text), "(empty)")}
	a.history = append(a.history, format.Encode(reply.Message)...)
	return reply, nil
}

// maxUnfinished is how many cut-off or malformed replies in a row are tolerated. After one more, the agent gives up.
const maxUnfinished = 3

// These texts tell the model why its reply was not accepted.
const (
	afterCut       = "Your reply was cut off at the limit on its length. Go on from there, in smaller steps."
	afterCutCall   = "This call was not run, because your reply was cut off at the limit on its length. Do the work in smaller calls."
	afterMalformed = "Your tool call could not be read, so nothing was run. Send it again: name one of the tools that you were " +
		"offered, and give its arguments as one valid JSON object."
)

// unfinished reports whether a reply was cut off at the output limit, or holds a tool call that the provider could not parse.
func unfinished(r *wire.Reply) bool { return r.MalformedCall || r.Finish == abi.FinishLength }

// callsUsable reports whether r's tool calls can be kept and answered: none is malformed, or was cut off before its name.
func callsUsable(r *wire.Reply) bool {
	calls := r.Message.ToolCalls
	if r.Finish == abi.FinishLength && len(calls) > 0 {
		return calls[len(calls)-1].Name != ""
	}
	return !r.MalformedCall
}

// gaveUp returns the error for too many cut-off or malformed replies in a row, of which r is the last.
func gaveUp(r *wire.Reply) error {
	what := "was cut off"
	if r.MalformedCall {
		what = "had a malformed tool call"
	}
	return fmt.Errorf("gave up after %d unfinished replies in a row; the last %s (%s)", maxUnfinished+1, what, excerpt(r.FinishReason))
}

func refusal(r *wire.Reply) error {
	if said := excerpt(r.Message.Text); said != "" {
		return fmt.Errorf("the model refused (%s): %s", excerpt(r.FinishReason), said)
	}
	return fmt.Errorf("the model refused (%s)", excerpt(r.FinishReason))
}

// excerpt returns the start of a text on one line, since only the last line of standard error is recorded as why a trial failed.
func excerpt(text string) string {
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(text), " "))
}

// hookPath is the gateway's URL path for hook events. The constant is repeated so that the agent need not import the gateway.
const hookPath = "/cavesson/hook"

// A client talks to the gateway. It has no timeout, proxy or retry, because the gateway does the waiting and the retrying.
type client struct {
	url, token string
	format     wire.Format
	transport  http.Transport
}

// complete sends a model request, and reads any stream to its end. echo is the reply as the JSON message to put in later requests.
func (c *client) complete(model string, stream bool, request string) (reply *wire.Reply, echo string, err error) {
	body, err := c.post(c.format.API().Path(model, stream), "application/json", []byte(request))
	if err != nil {
		return nil, "", err
	}
	return wire.ReadAnswer(c.format, string(body))
}

// fire asks the harness for its decision. It fails if the gateway cannot be reached, so that nothing runs unchecked.
func (c *client) fire(e *abi.Event) (*abi.Decision, error) {
	body, err := c.post(hookPath, "application/x-protobuf", e.Append(nil))
	if err != nil {
		return nil, fmt.Errorf("the %s hook failed: %w", e.Hook, err)
	}
	var d abi.Decision
	if err := d.Decode(body); err != nil {
		return nil, fmt.Errorf("the %s hook failed: %w", e.Hook, err)
	}
	return &d, nil
}

func (c *client) post(path, contentType string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(http.MethodPost, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", contentType)
	c.format.Authorize(req.Header, c.token)
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%d: %w", res.StatusCode, wire.ReadFault(res.StatusCode, string(answer)))
	}
	return answer, err
}
