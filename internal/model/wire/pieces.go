package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// pieces is a JSON object that arrives in pieces. Its fields keep the order in which they first came.
type pieces struct {
	names  []string
	values map[string]*strings.Builder // raw, or the text so far
	joined map[string]bool             // which of them are text
}

// add takes the fields of one piece. The strings in the fields that are named as joined go after what came before.
// Any other value replaces an earlier one, unless it is null or an empty string.
func (p *pieces) add(piece gjson.Result, joined ...string) {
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

func (p *pieces) has(name string) bool { return p.values[name] != nil }

// contentText returns what has been joined in a field.
func (p *pieces) text(name string) string {
	if !p.joined[name] {
		return ""
	}
	return p.values[name].String()
}

// raw returns a field that is not joined, or "" if it is missing.
func (p *pieces) raw(name string) string {
	if !p.has(name) {
		return ""
	}
	return p.values[name].String()
}

func (p *pieces) append(name, text string) {
	if !p.joined[name] {
		p.set(name, "")
		p.joined[name] = true
	}
	p.values[name].WriteString(text)
}

func (p *pieces) set(name, raw string) {
	if p.values == nil {
		p.values, p.joined = map[string]*strings.Builder{}, map[string]bool{}
	}
	if !p.has(name) {
		p.names = append(p.names, name)
	}
	p.values[name], p.joined[name] = new(strings.Builder), false
	p.values[name].WriteString(raw)
}

func (p *pieces) json() string {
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

func piecesArray(list []*pieces) string {
	items := make([]string, len(list))
	for i, p := range list {
		items[i] = p.json()
	}
	return array(items)
}
