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

// Stream puts a reply together from its events.
type Stream interface {
	// Add takes one event's data. The error is a [*Fault] if the provider reported one.
	Add(data string) (Step, error)
	// Reply returns what has arrived, and whether that is the whole reply.
	Reply() (reply *Reply, whole bool)
}

// Step says what an event is to the client.
type Step int

const (
	// Part is an event of the reply.
	Part Step = iota
	// Idle is an event that has no content: it keeps the connection open, or only announces the reply.
	Idle
	// Unasked is an event that the client did not ask for and may not expect.
	Unasked
	// Last ends the stream.
	Last
)

// NextEvent returns the bytes of the next server-sent event, with the empty line that ends it.
func NextEvent(r *bufio.Reader) ([]byte, error) {
	var event []byte
	for {
		line, err := r.ReadBytes('\n')
		event = append(event, line...)
		if err == io.EOF && len(event) > 0 {
			return event, nil // if it was cut, its JSON shows that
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
	if data == nil && IsObject(event) && gjson.Get(event, "error").IsObject() { // as Google reports one in mid-stream
		return event
	}
	return strings.Join(data, "\n")
}

// partialReply is a reply under way.
type partialReply struct {
	reply   Reply
	text    strings.Builder
	calls   []*partialCall
	byIndex map[int64]*partialCall // by the index that events give
}

type partialCall struct {
	id, name  string
	initial   string // the arguments, unless deltas follow
	arguments strings.Builder
}

func (p *partialReply) startCall(index int64, c *partialCall) *partialCall {
	if p.byIndex == nil {
		p.byIndex = map[int64]*partialCall{}
	}
	p.calls, p.byIndex[index] = append(p.calls, c), c
	return c
}

func (p *partialReply) write(to *strings.Builder, s string) {
	to.WriteString(s)
	p.reply.Size += len(s)
}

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

// splitInTwo cuts s between characters, so that a reply that we stream exercises the client's joining.
func splitInTwo(s string) []string {
	if s == "" {
		return nil
	}
	runes := []rune(s)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// typedEvent writes a server-sent event that is named after its type. Each of fields has a comma before it.
func typedEvent(kind, fields string) string {
	return "event: " + kind + "\n" + `data: {"type":"` + kind + `"` + fields + "}\n\n"
}

// objectBuilder is a JSON object that arrives in pieces. Its fields keep the order in which they first came.
type objectBuilder struct {
	names  []string
	values map[string]*strings.Builder // raw, or the text so far
	joined map[string]bool             // which of them are text
}

// add takes the fields of one piece. The strings in the fields that are named as joined go after what came before.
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

// contentText returns what has been joined in a field.
func (p *objectBuilder) text(name string) string {
	if !p.joined[name] {
		return ""
	}
	return p.values[name].String()
}

// raw returns a field that is not joined, or "" if it is missing.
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

func builtArray(list []*objectBuilder) string {
	items := make([]string, len(list))
	for i, p := range list {
		items[i] = p.json()
	}
	return array(items)
}
