package wire

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Quote returns s as a JSON string, with invalid UTF-8 repaired.
func Quote(s string) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(validUTF8(s)) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}

// IsObject reports whether s is one JSON object.
func IsObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

func validUTF8(s string) string {
	if utf8.ValidString(s) { // ValidString is many times quicker than ToValidUTF8
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// array joins raw JSON values into a list.
func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func mapSlice[T any](items []T, f func(T) string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// set returns doc with the raw JSON value at path. sjson fails only on a malformed path, and all paths are this package's own.
func set(doc, path, raw string) string {
	doc, _ = sjson.SetRaw(doc, path, raw)
	return doc
}

// setOrRemove is like set, but removes the field if raw is "".
func setOrRemove(doc, path, raw string) string {
	if raw == "" {
		return remove(doc, path)
	}
	return set(doc, path, raw)
}

func remove(doc string, paths ...string) string {
	for _, path := range paths {
		doc, _ = sjson.Delete(doc, path)
	}
	return doc
}

func textPart(s string) string { return `{"type":"text","text":` + Quote(s) + `}` }

// objectOrEmpty returns raw if it is a valid JSON object, and otherwise {}. Use it where a format allows only an object.
func objectOrEmpty(raw string) string {
	if raw = validUTF8(raw); IsObject(raw) {
		return raw
	}
	return "{}"
}

// dataURL returns an image as a data URL, quoted as a JSON string.
func dataURL(image abi.Image) string {
	return Quote("data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data))
}

// rawObject returns the JSON of v if it is an object, and otherwise {}.
func rawObject(v gjson.Result) string {
	if v.IsObject() {
		return v.Raw
	}
	return "{}"
}

// eachItem calls f on each item of the list o[name], which may be absent or null. It adds the item's position to f's error.
func eachItem(o object, name string, f func(gjson.Result) error) error {
	list := o[name]
	if list.Type == gjson.Null {
		return nil
	}
	if !list.IsArray() {
		return fmt.Errorf("%q must be a list", name)
	}
	for index, item := range list.ForEach {
		if err := f(item); err != nil {
			return fmt.Errorf("%s[%d]: %w", name, index.Int(), err)
		}
	}
	return nil
}

// isSet reports whether v has a value. SDKs write null or an empty list for an unused field, so those do not count.
func isSet(v gjson.Result) bool {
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

// rawItems returns the raw JSON of each item in a list. A value that is not a list counts as a list of one.
func rawItems(list gjson.Result) []string {
	return mapSlice(list.Array(), func(item gjson.Result) string { return item.Raw })
}

// oneLine removes the white space from JSON, since the data of a server-sent event must not span lines.
func oneLine(raw string) string { return gjson.Get(raw, "@ugly").Raw }
