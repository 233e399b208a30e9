package harnesscheck

import (
	"encoding/json"
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
)

type schema = map[string]any

// A fitter makes a value that fits a JSON Schema. It knows the keywords that tools use, and ignores the rest.
type fitter struct {
	root     schema
	optional bool // whether to fill in properties that are not required
	room     int  // bounds the work, since the schema is the harness's
}

func fittingArguments(text string, optional bool) string {
	f := fitter{optional: optional, room: 10_000}
	if json.Unmarshal([]byte(text), &f.root) != nil {
		return "{}"
	}
	arguments, _ := json.Marshal(f.object(f.root, 0)) // cannot fail for what was read from JSON, and finite numbers
	return string(arguments)
}

func (f *fitter) value(described any, depth int) any {
	s, _ := described.(schema)
	f.room--
	if f.room < 0 || depth > 20 {
		return nil
	}
	if constant, ok := s["const"]; ok {
		return f.take(constant)
	}
	if reference, ok := s["$ref"].(string); ok {
		return f.value(f.resolve(reference), depth+1)
	}
	for _, keyword := range []string{"enum", "examples"} {
		if values, _ := s[keyword].([]any); len(values) > 0 {
			return f.take(values[0])
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		if choices, _ := s[keyword].([]any); len(choices) > 0 && s["type"] == nil {
			return f.value(f.choose(choices, depth), depth+1)
		}
	}
	switch typeOf(s) {
	case "object":
		return f.object(s, depth)
	case "array":
		return f.array(s, depth)
	case "integer":
		return math.Ceil(number(s))
	case "number":
		return number(s)
	case "boolean":
		return true
	case "null":
		return nil
	}
	return f.text(s)
}

// take returns a value that the schema holds, and counts its size as work.
func (f *fitter) take(value any) any {
	encoded, _ := json.Marshal(value)
	f.room -= len(encoded)
	return value
}

// deep is the depth from which a value gets only what it must have, so that a recursive schema comes to an end.
const deep = 6

// choose returns the first choice that is not null, or the null if the value is deep.
func (f *fitter) choose(choices []any, depth int) any {
	i := slices.IndexFunc(choices, func(choice any) bool {
		s, _ := choice.(schema)
		return (typeOf(s) == "null") == (depth >= deep)
	})
	return choices[max(i, 0)]
}

func (f *fitter) resolve(reference string) (found any) {
	found = f.root
	for _, key := range strings.Split(reference, "/")[1:] {
		s, _ := found.(schema)
		found = s[key]
	}
	return found
}

func typeOf(s schema) any {
	switch listed, _ := s["type"].([]any); {
	case len(listed) > 1 && listed[0] == "null":
		return listed[1]
	case len(listed) > 0:
		return listed[0]
	case s["type"] == nil && s["properties"] != nil:
		return "object"
	}
	return s["type"]
}

func (f *fitter) object(s schema, depth int) map[string]any {
	properties, _ := s["properties"].(schema)
	required, _ := s["required"].([]any)
	var names []string
	if f.optional && depth < deep {
		names = slices.Sorted(maps.Keys(properties))
	}
	for _, name := range required {
		if name, ok := name.(string); ok {
			names = append(names, name)
		}
	}
	object := map[string]any{}
	for _, name := range names {
		if _, filled := object[name]; !filled && f.room > 0 {
			f.room -= len(name)
			object[name] = f.value(properties[name], depth+1)
		}
	}
	return object
}

func (f *fitter) array(s schema, depth int) []any {
	items := []any{}
	first, _ := s["prefixItems"].([]any)
	length := len(first)
	if depth < deep {
		length = max(length, 1)
	}
	for i := range f.bounded(length, s["minItems"], s["maxItems"]) {
		if f.room < 0 {
			break
		}
		described := s["items"]
		if i < len(first) {
			described = first[i]
		}
		items = append(items, f.value(described, depth+1))
	}
	return items
}

// bounded returns the length nearest to n that is within a schema's limits.
func (f *fitter) bounded(n int, least, most any) int {
	length := float64(n)
	if limit, ok := least.(float64); ok {
		length = max(length, limit)
	}
	if limit, ok := most.(float64); ok {
		length = min(length, limit)
	}
	return int(max(0, min(length, float64(f.room))))
}

// number returns 1, or the nearest number that is within the schema's limits.
func number(s schema) float64 {
	low, high := math.Inf(-1), math.Inf(1)
	n := 1.0
	if limit, ok := s["minimum"].(float64); ok {
		low, n = limit, max(n, limit)
	}
	if limit, ok := s["exclusiveMinimum"].(float64); ok {
		low, n = limit, max(n, math.Floor(limit)+1)
	}
	if limit, ok := s["maximum"].(float64); ok {
		high = limit
	}
	if limit, ok := s["exclusiveMaximum"].(float64); ok {
		high = math.Ceil(limit) - 1
		if high <= low {
			high = low/2 + limit/2
		}
	}
	return min(n, high)
}

func (f *fitter) text(s schema) string {
	if pattern, ok := s["pattern"].(string); ok {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			return f.matching(parsed)
		}
	}
	const word = "sample"
	length := f.bounded(len(word), s["minLength"], s["maxLength"])
	f.room -= length
	return strings.Repeat(word, length/len(word)+1)[:length]
}

// matching returns a short text that a regular expression matches.
func (f *fitter) matching(re *syntax.Regexp) (text string) {
	f.room -= 1 + len(re.Rune)
	if f.room < 0 {
		return ""
	}
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 { // the class is a list of ranges
			text = string(min(max('a', re.Rune[i]), re.Rune[i+1]))
			if text >= "a" {
				break
			}
		}
	case syntax.OpCapture, syntax.OpAlternate, syntax.OpPlus, syntax.OpStar:
		return f.matching(re.Sub[0])
	case syntax.OpRepeat:
		for range re.Min {
			text += f.matching(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range re.Sub {
			text += f.matching(part)
		}
	default: // an anchor, or a part that may be left out
	}
	return text
}
