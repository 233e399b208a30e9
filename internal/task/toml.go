package task

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A document is a parsed task.toml that collects what is wrong with it. It is
// read as a map because decoding into a struct would ignore the case of keys.
type document struct {
	file, source string
	root         map[string]any
	problems     []error
	notes        []string
	lines        map[string]int // made on first use
}

func parseTOML(file, content string) (*document, error) {
	d := &document{file: file, source: content}
	err := toml.Unmarshal([]byte(content), &d.root)
	if err == nil {
		return d, nil
	}
	cause := text.EscapeLine(strings.TrimPrefix(err.Error(), "toml: "))
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return nil, fmt.Errorf("%s: not valid TOML: %s", file, cause)
	}
	lines := strings.Split(content, "\n")
	n, _ := located.Position()
	n = min(max(n, 1), len(lines))
	// Quoted, the line shows what an editor hides, such as a no-break space.
	return nil, fmt.Errorf("%s:%d: not valid TOML: %s, in %.80q", file, n, cause, lines[n-1])
}

// get returns the value of a dotted key, or nil. In a list, a part of the key is an index.
func (d *document) get(key string) any {
	var value any = d.root
	for part := range strings.SplitSeq(key, ".") {
		if list, ok := value.([]any); ok {
			if i, err := strconv.Atoi(part); err == nil && i < len(list) {
				value = list[i]
				continue
			}
		}
		table, _ := value.(map[string]any)
		value = table[part]
	}
	return value
}

func (d *document) table(key string) map[string]any {
	table, ok := d.get(key).(map[string]any)
	if !ok && d.get(key) != nil {
		d.fail(key, "must be a table; start it with the line [%s]", shown(key))
	}
	return table
}

// items returns the keys of a list's items.
func (d *document) items(key, example string) (keys []string) {
	list, ok := d.get(key).([]any)
	if !ok && d.get(key) != nil {
		d.fail(key, "must be a list, such as %s", example)
	}
	for i := range list {
		keys = append(keys, key+"."+strconv.Itoa(i))
	}
	return keys
}

// word reads one line of text, which may be empty.
func (d *document) word(key string) string {
	text, ok := d.get(key).(string)
	if d.get(key) != nil && (!ok || strings.ContainsFunc(text, unicode.IsControl)) {
		d.fail(key, "must be one line of text in quotes")
	}
	return text
}

func (d *document) texts(key, example string) (texts []string) {
	for _, item := range d.items(key, example) {
		text, _ := d.get(item).(string)
		texts = append(texts, text)
		if text == "" {
			d.fail(key, "must be a list of text, such as %s", example)
			return nil
		}
	}
	return texts
}

// choice returns "" if key is not set.
func (d *document) choice(key string, choices ...string) string {
	text, _ := d.get(key).(string)
	if d.get(key) != nil && !slices.Contains(choices, text) {
		d.fail(key, `must be one of "%s"`, strings.Join(choices, `", "`))
	}
	return text
}

// first returns the first of the keys that is set, or else the last.
func (d *document) first(keys ...string) string {
	for _, key := range keys {
		if d.get(key) != nil {
			return key
		}
	}
	return keys[len(keys)-1]
}
