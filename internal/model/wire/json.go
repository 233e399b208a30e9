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
	if utf8.ValidString(s) { // which is many times quicker
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// set and remove take only this package's own paths, on which sjson does not fail.
func set(doc, path, raw string) string {
	doc, _ = sjson.SetRaw(doc, path, raw)
	return doc
}

func remove(doc string, paths ...string) string {
	for _, path := range paths {
		doc, _ = sjson.Delete(doc, path)
	}
	return doc
}

func textPart(s string) string { return `{"type":"text","text":` + Quote(s) + `}` }

// objectOrEmpty is for the places in which a format cannot hold anything but an object.
func objectOrEmpty(raw string) string {
	if raw = validUTF8(raw); IsObject(raw) {
		return raw
	}
	return "{}"
}

// dataURL returns an image as a JSON string.
func dataURL(image abi.Image) string {
	return Quote("data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data))
}

// rawObject returns v to be edited, or an empty object if v is something else.
func rawObject(v gjson.Result) string {
	if v.IsObject() {
		return v.Raw
	}
	return "{}"
}

// eachItem calls f on the items of a field that must be a list if it is there.
func eachItem(o object, name string, f func(gjson.Result) error) (err error) {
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

// isSet reports whether v is more than the null or empty list that SDKs write for an unused field.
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

// rawItems returns the items of a list, or a lone value, as they are written.
func rawItems(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.Raw)
	}
	return items
}

// oneLine returns JSON as an event's data must be.
func oneLine(raw string) string { return gjson.Get(raw, "@ugly").Raw }
