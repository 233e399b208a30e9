package task

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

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
		d.fail(key, "must be a table; start it with the line [%s]", displayKey(key))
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

// oneLine reads one line of text, which may be empty.
func (d *document) oneLine(key string) string {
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

// firstSet returns the first of the keys that is set, or else the last.
func (d *document) firstSet(keys ...string) string {
	for _, key := range keys {
		if d.get(key) != nil {
			return key
		}
	}
	return keys[len(keys)-1]
}

func (d *document) fail(key, format string, args ...any) {
	problem := fmt.Errorf("%s:%d: %s %w", d.file, d.lineOf(key), displayKey(key), fmt.Errorf(format, args...))
	d.problems = append(d.problems, problem)
}

func (d *document) err() error { return JoinCapped(distinct(d.problems), "problems") }

// distinct drops repeats, which come of what steps share.
func distinct(problems []error) []error {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(problems), func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	})
}

// note remarks on a key, unless it is missing or an empty list.
func (d *document) note(key, remark string) {
	if list, isList := d.get(key).([]any); d.get(key) != nil && (!isList || len(list) > 0) {
		d.noteKey(key, remark)
	}
}

func (d *document) noteKey(key, remark string) {
	d.noteFile(fmt.Sprintf("task.toml:%d: %s", d.lineOf(key), displayKey(key)), remark)
}

func (d *document) noteFile(name, remark string) {
	const maxNotes = 100
	note := text.EscapeLine(name + " " + remark)
	if len(d.notes) == maxNotes {
		note = "there are more notes than these"
	}
	if len(d.notes) <= maxNotes && !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

var listIndex = text.LazyRegexp(`\.[0-9]+(\.|\z)`)

// displayKey spells a key as task.toml does, without indices.
func displayKey(key string) string { return text.EscapeLine(listIndex().ReplaceAllString(key, "$1")) }

func joinKey(table, key string) string {
	if table == "" {
		return key
	}
	return table + "." + key
}

// JoinCapped joins the first problems, and counts the rest.
func JoinCapped(problems []error, what string) error {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems:maxProblems], fmt.Errorf("and %d more %s", more, what))
	}
	return errors.Join(problems...)
}

// lineOf finds where key is set, or else the nearest table or list that holds it.
func (d *document) lineOf(key string) int {
	if d.lines == nil {
		d.lines = keyLines(d.source)
	}
	for d.lines[key] == 0 {
		end := strings.LastIndexByte(key, '.')
		if end < 0 {
			return 1
		}
		key = key[:end]
	}
	return d.lines[key]
}

// keyLines maps each key, and each table on the way to it, to the line that first names it.
func keyLines(source string) map[string]int {
	const maxKey = 1024
	var p unstable.Parser
	p.Reset([]byte(source))
	lines, lengths := map[string]int{}, map[string]int{} // the second is of each [[list]] so far
	table, line, counted := "", 1, uint32(0)
	for p.NextExpression() {
		e, key := p.Expression(), ""
		if e.Kind == unstable.KeyValue {
			key = table
		}
		enter := func(part string) {
			if key = joinKey(key, part); lines[key] == 0 {
				lines[key] = line
			}
		}
		for it := e.Key(); it.Next() && len(key) < maxKey; {
			offset := max(it.Node().Raw.Offset, counted)
			line, counted = line+strings.Count(source[counted:offset], "\n"), offset
			enter(string(it.Node().Data))
			if e.Kind == unstable.ArrayTable && it.IsLast() {
				lengths[key]++
			}
			if n := lengths[key]; n > 0 {
				enter(strconv.Itoa(n - 1))
			}
		}
		if e.Kind != unstable.KeyValue {
			table = key
		}
	}
	return lines
}
