package atif

import (
	"encoding/json"
	"strings"
)

// Readers in Python refuse JSON that nests much deeper, or has much longer numbers.
const (
	maxDepth  = 64
	maxDigits = 1000
)

// object returns a call's arguments if they are a JSON object that others can read, and else an empty one. Encoding
// them anew repairs bytes that are not UTF-8 and halves of surrogate pairs.
func object(arguments string) (_ json.RawMessage, ok bool) {
	var fields map[string]any
	d := json.NewDecoder(strings.NewReader(arguments))
	d.UseNumber()
	if !json.Valid([]byte(arguments)) || d.Decode(&fields) != nil || fields == nil || !readable(fields, maxDepth) {
		return json.RawMessage("{}"), strings.TrimSpace(arguments) == ""
	}
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(fields) // it was just decoded
	return json.RawMessage(strings.TrimSpace(out.String())), true
}

func readable(value any, depth int) bool {
	switch v := value.(type) {
	case json.Number:
		return len(v) <= maxDigits
	case []any:
		for _, item := range v {
			if depth == 0 || !readable(item, depth-1) {
				return false
			}
		}
	case map[string]any:
		for _, item := range v {
			if depth == 0 || !readable(item, depth-1) {
				return false
			}
		}
	}
	return true
}
