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

// A document is a parsed task.toml. Its getters take dotted keys, and record what is wrong with a value instead of returning
// an error, so that one message lists all problems. It is a map because decoding into a struct would ignore the case of keys.
type document struct {
	file, source string
	root         map[string]any
	problems     []error
	notes        []string
	lines        map[string]int // the line of each key, computed on first use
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
	// Quoting the line reveals characters that an editor hides, such as a no-break space.
	return nil, fmt.Errorf("%s:%d: not valid TOML: %s, in %.80q", file, n, cause, lines[n-1])
}

// get returns the value at a dotted key, or nil. A list's items are addressed by index, as in "steps.0.name".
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

// items returns the dotted key of each item in a list. example is shown if the value is not a list.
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

// oneLine reads a string that has no control characters. It may be empty.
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

// choice reads a string that must be one of choices. It returns "" if key is not set.
func (d *document) choice(key string, choices ...string) string {
	text, _ := d.get(key).(string)
	if d.get(key) != nil && !slices.Contains(choices, text) {
		d.fail(key, `must be one of "%s"`, strings.Join(choices, `", "`))
	}
	return text
}

// firstSet returns the first of the keys that has a value, or the last key if none has.
func (d *document) firstSet(keys ...string) string {
	for _, key := range keys {
		if d.get(key) != nil {
			return key
		}
	}
	return keys[len(keys)-1]
}

// fail records a problem with a key. The message starts with the file, the line and the key.
func (d *document) fail(key, format string, args ...any) {
	problem := fmt.Errorf("%s:%d: %s %w", d.file, d.lineOf(key), displayKey(key), fmt.Errorf(format, args...))
	d.problems = append(d.problems, problem)
}

func (d *document) err() error { return JoinCapped(distinct(d.problems), "problems") }

// distinct drops nil errors and repeated messages. Messages repeat because several steps read the same tables.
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

// note records a warning about a key, unless the key is missing or is an empty list.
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

// displayKey spells a dotted key as task.toml does, without list indices.
func displayKey(key string) string { return text.EscapeLine(listIndex().ReplaceAllString(key, "$1")) }

func joinKey(table, key string) string {
	if table == "" {
		return key
	}
	return table + "." + key
}

// JoinCapped joins the first ten problems, and adds a line such as "and 3 more tasks" for the rest, where what is "tasks".
func JoinCapped(problems []error, what string) error {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems:maxProblems], fmt.Errorf("and %d more %s", more, what))
	}
	return errors.Join(problems...)
}

// lineOf returns the line that sets key, or else the line of the nearest table or list that contains it.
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
	lines := map[string]int{}
	lengths := map[string]int{}   // how many items each [[list]] has so far
	table := ""                   // the key of the last [table] heading
	line, counted := 1, uint32(0) // line is the line number at the byte offset in counted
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
			line += strings.Count(source[counted:offset], "\n")
			counted = offset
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
