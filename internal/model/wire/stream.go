package wire

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// A Stream builds a reply from the events of a streamed response.
type Stream interface {
	// Add reads the data of one event. The error is a [*Fault] if the provider reported one.
	Add(data string) (Step, error)
	// Reply returns what has arrived, and whether that is the whole reply.
	Reply() (reply *Reply, whole bool)
}

// A Step classifies one event of a stream, so that a caller knows whether to pass it on and whether the model is making progress.
type Step int

const (
	// Part is an event that carries some of the reply.
	Part Step = iota
	// Idle is an event that has no content: it keeps the connection open, or only announces the reply.
	Idle
	// Unasked is an event that the client did not ask for and may not expect, such as the usage chunk that Rewrite requests.
	Unasked
	// Last is the event that ends the stream.
	Last
)

// NextEvent returns the bytes of the next server-sent event, with the empty line that ends it.
func NextEvent(r *bufio.Reader) ([]byte, error) {
	var event []byte
	for {
		line, err := r.ReadBytes('\n')
		event = append(event, line...)
		if err == io.EOF && len(event) > 0 {
			return event, nil // if the stream's last event was cut short, its JSON will fail to parse later
		}
		if err != nil || len(bytes.TrimRight(line, "\r\n")) == 0 {
			return event, err
		}
	}
}

// EventData returns the data of a server-sent event.
func EventData(event string) string {
	var data []string
	for line := range strings.Lines(event) {
		if rest, ok := strings.CutPrefix(line, "data:"); ok {
			data = append(data, strings.TrimSpace(rest))
		}
	}
	if data == nil && IsObject(event) && gjson.Get(event, "error").IsObject() { // Google reports an error in mid-stream as bare JSON
		return event
	}
	return strings.Join(data, "\n")
}

// partialReply collects the text and tool calls of a streamed reply, in Chat Completions or Messages.
type partialReply struct {
	reply   Reply
	text    strings.Builder
	calls   []*partialCall
	byIndex map[int64]*partialCall // the calls, by the index with which events refer to them
}

type partialCall struct {
	id, name  string
	initial   string // the arguments in the first event, used only if no deltas follow
	arguments strings.Builder
}

func (p *partialReply) startCall(index int64, c *partialCall) *partialCall {
	if p.byIndex == nil {
		p.byIndex = map[int64]*partialCall{}
	}
	p.calls = append(p.calls, c)
	p.byIndex[index] = c
	return c
}

// write appends s to the reply's text or to a call's arguments, and counts it in the reply's size.
func (p *partialReply) write(to *strings.Builder, s string) {
	to.WriteString(s)
	p.reply.Size += len(s)
}

// snapshot returns the reply as far as it has arrived.
func (p *partialReply) snapshot() *Reply {
	r := p.reply
	r.Message = abi.Message{Role: abi.RoleAssistant, Text: p.text.String()}
	for _, c := range p.calls {
		call := abi.ToolCall{ID: c.id, Name: c.name, Arguments: c.initial}
		if c.arguments.Len() > 0 {
			call.Arguments = c.arguments.String()
		}
		r.Message.ToolCalls = append(r.Message.ToolCalls, call)
	}
	return &r
}

// splitInTwo cuts s between two characters, so that the streams we write test whether a client joins deltas.
func splitInTwo(s string) []string {
	if s == "" {
		return nil
	}
	runes := []rune(s)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// typedEvent writes a server-sent event that is named after its type. fields is the rest of its JSON, with a leading comma.
func typedEvent(kind, fields string) string {
	return "event: " + kind + "\n" + `data: {"type":"` + kind + `"` + fields + "}\n\n"
}

// An objectBuilder builds a JSON object from the deltas of a stream. Fields keep the order in which they first arrived.
type objectBuilder struct {
	names  []string
	values map[string]*strings.Builder // each field's raw JSON or, for text joined from several deltas, the text so far
	joined map[string]bool             // the fields that hold text joined from several deltas
}

// add merges one delta into the object. A string in one of the fields named by joined is appended to that field's text.
// Any other value replaces an earlier one, unless it is null or an empty string.
func (p *objectBuilder) add(piece gjson.Result, joined ...string) {
	if !piece.IsObject() {
		return
	}
	for key, value := range piece.ForEach {
		isString, known := value.Type == gjson.String, p.has(key.Str)
		switch {
		case isString && slices.Contains(joined, key.Str):
			p.append(key.Str, value.Str)
		case !known, value.Type != gjson.Null && (!isString || value.Str != ""):
			p.set(key.Str, value.Raw)
		}
	}
}

func (p *objectBuilder) has(name string) bool { return p.values[name] != nil }

// text returns the text of a field that is joined from several deltas, or "" for any other field.
func (p *objectBuilder) text(name string) string {
	if !p.joined[name] {
		return ""
	}
	return p.values[name].String()
}

// raw returns a field's JSON, or "" if it is missing. It is not for a field whose text is joined from several deltas.
func (p *objectBuilder) raw(name string) string {
	if !p.has(name) {
		return ""
	}
	return p.values[name].String()
}

func (p *objectBuilder) append(name, text string) {
	if !p.joined[name] {
		p.set(name, "")
		p.joined[name] = true
	}
	p.values[name].WriteString(text)
}

func (p *objectBuilder) set(name, raw string) {
	if p.values == nil {
		p.values, p.joined = map[string]*strings.Builder{}, map[string]bool{}
	}
	if !p.has(name) {
		p.names = append(p.names, name)
	}
	p.values[name], p.joined[name] = new(strings.Builder), false
	p.values[name].WriteString(raw)
}

func (p *objectBuilder) json() string {
	fields := make([]string, len(p.names))
	for i, name := range p.names {
		value := p.values[name].String()
		if p.joined[name] {
			value = Quote(value)
		}
		fields[i] = Quote(name) + ":" + value
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func builtArray(list []*objectBuilder) string { return array(mapSlice(list, (*objectBuilder).json)) }
