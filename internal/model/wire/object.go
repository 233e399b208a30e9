package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// object holds some of a JSON object's fields.
type object map[string]gjson.Result

// pick returns the named fields of v. It refuses other spellings of those names, since some servers ignore case
// and would act on a field that was never checked.
func pick(v gjson.Result, names ...string) (object, error) {
	if !v.IsObject() {
		return nil, fmt.Errorf("expected a JSON object, not %.40q", v.Raw)
	}
	var err error
	fields := object{}
	v.ForEach(func(key, value gjson.Result) bool {
		if slices.Contains(names, key.Str) {
			fields[key.Str] = value
		} else if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(key.Str, name) }); i >= 0 {
			err = fmt.Errorf("the key %q must be spelled %q", key.Str, names[i])
		}
		return err == nil
	})
	return fields, err
}

// each calls f on the items of a field that must be a list if it is there.
func each(o object, name string, f func(gjson.Result) error) (err error) {
	v := o[name]
	if v.Type == gjson.Null {
		return nil
	}
	if !v.IsArray() {
		return fmt.Errorf("%q must be a list", name)
	}
	i := 0
	v.ForEach(func(_, item gjson.Result) bool {
		if err = f(item); err != nil {
			err = fmt.Errorf("%s[%d]: %w", name, i, err)
		}
		i++
		return err == nil
	})
	return err
}

// given reports whether v is more than the null or empty list that SDKs write for an unused field.
func given(v gjson.Result) bool {
	return v.Type != gjson.Null && (!v.IsArray() || !blank(v.Raw[1:len(v.Raw)-1]))
}

// contentText returns the text of content that is a string or a list of parts.
func contentText(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var parts []string
	for _, part := range content.ForEach {
		if t := part.Get("text").Str; t != "" {
			parts = append(parts, t)
		}
	}
	return strings.Join(parts, "\n")
}

// rawItems returns the items of a list, or a lone value, as they are written.
func rawItems(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.Raw)
	}
	return items
}
