package wire

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// Google reads JSON as Protocol Buffers do: a field has two spellings, and one object may stand for a list of one.

// protoNames finds a field's camelCase name by either spelling, or by its bare letters.
type protoNames struct{ spelled, folded map[string]string }

func protoFields(names ...string) protoNames {
	p := protoNames{map[string]string{}, map[string]string{}}
	for _, name := range names {
		p.spelled[name], p.spelled[snakeCase(name)], p.folded[foldKey(name)] = name, name, name
	}
	return p
}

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

func foldKey(key string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(key, "_", ""))) // through upper case, which ſ shares with s
}

// pick returns v's named fields. It refuses a field that comes in both spellings, or in a third.
func (p protoNames) pick(v gjson.Result) (object, error) {
	if !v.IsObject() {
		return nil, fmt.Errorf("expected a JSON object, not %.40q", v.Raw)
	}
	fields := object{}
	for key, value := range v.ForEach {
		name, ok := p.spelled[key.Str]
		if !ok {
			if name, ok = p.folded[foldKey(key.Str)]; ok {
				return nil, fmt.Errorf("the key %q must be spelled %q", key.Str, name)
			}
			continue
		}
		if _, twice := fields[name]; twice {
			return nil, fmt.Errorf("the key %q appears twice in one object, in two spellings; send it once", name)
		}
		fields[name] = value
	}
	return fields, nil
}

// protoEach is each for a field that may also be a lone object.
func protoEach(o object, name string, f func(gjson.Result) error) error {
	if !o[name].IsObject() {
		return eachItem(o, name, f)
	}
	if err := f(o[name]); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// protoKey returns the spelling that an object has for a field.
func protoKey(doc, name string) string {
	if snake := snakeCase(name); snake != name && gjson.Get(doc, snake).Exists() {
		return snake
	}
	return name
}

func protoGet(doc, name string) gjson.Result { return gjson.Get(doc, protoKey(doc, name)) }

func protoSet(doc, name, raw string) string { return set(doc, protoKey(doc, name), raw) }

func protoRemove(doc, name string) string { return remove(doc, protoKey(doc, name)) }
