package wire

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

func snakeCase(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// foldKey returns key in lower case and without underscores. It goes through upper case first, so that "ſ" becomes "s".
func foldKey(key string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(key, "_", "")))
}

// protoPick is pickFields for Google's APIs, which accept each field in camelCase and in snake_case, as Protocol Buffers do.
// The result is keyed by the given names. It refuses a field that comes in both spellings, or in any third one.
func protoPick(v gjson.Result, names ...string) (object, error) {
	if !v.IsObject() {
		return nil, notObjectError(v)
	}
	fields := object{}
	var folded []string // names in [foldKey]'s form, computed only when a key matches no name exactly
	for key, value := range v.ForEach {
		i := slices.Index(names, key.Str)
		if i < 0 {
			if folded == nil {
				folded = mapSlice(names, foldKey)
			}
			i = slices.Index(folded, foldKey(key.Str))
		}
		if i < 0 {
			continue
		}
		name := names[i]
		if key.Str != name && key.Str != snakeCase(name) {
			return nil, misspelledError(key.Str, name)
		}
		if _, twice := fields[name]; twice {
			return nil, fmt.Errorf("the key %q appears twice in one object, in two spellings; send it once", name)
		}
		fields[name] = value
	}
	return fields, nil
}

// protoEach calls f on each item of the list o[name]. Like Google's APIs, it accepts a lone object in place of a list.
func protoEach(o object, name string, f func(gjson.Result) error) error {
	if !o[name].IsObject() {
		return eachItem(o, name, f)
	}
	if err := f(o[name]); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// protoKey returns the spelling, camelCase or snake_case, under which the object doc has the field name.
func protoKey(doc, name string) string {
	if snake := snakeCase(name); snake != name && gjson.Get(doc, snake).Exists() {
		return snake
	}
	return name
}

func protoGet(doc, name string) gjson.Result { return gjson.Get(doc, protoKey(doc, name)) }

func protoSet(doc, name, raw string) string { return set(doc, protoKey(doc, name), raw) }

func protoRemove(doc, name string) string { return remove(doc, protoKey(doc, name)) }
