package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A record is one object of a JSON Lines file.
type record map[string]gjson.Result

func parseRecord(line string) (r record, err error) {
	if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not one JSON object (%s); write each row on a line of its own", text.EscapeLine(err.Error()))
	} else if !strings.HasPrefix(line, "{") {
		return nil, errors.New(`not a JSON object; write each row as in {"question": "2 + 2?", "answer": "4"}`)
	}
	r = record{}
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		if _, twice := r[key.Str]; twice {
			err = fmt.Errorf("the field %.60q is given twice; remove one", key.Str)
		}
		r[key.Str] = value
		return err == nil
	})
	return r, err
}

// get takes a field's name, or names with dots between them for objects within.
func (r record) get(field string) gjson.Result {
	outer, inner, nested := strings.Cut(field, ".")
	if value, ok := r[field]; ok || !nested {
		return value
	}
	return record(r[outer].Map()).get(inner)
}

// find returns the row's spelling of the first of these names that it has, or "".
func (r record) find(names ...string) string {
	fields := slices.Sorted(maps.Keys(r))
	for _, name := range names {
		if _, ok := r[name]; ok {
			return name
		} else if i := slices.IndexFunc(fields, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), name) }); i >= 0 {
			return fields[i]
		}
	}
	return ""
}

func (r record) fields() string {
	return fmt.Sprintf("%.300s", text.EscapeLine(strings.Join(slices.Sorted(maps.Keys(r)), ", ")))
}

// texts reads a field that holds text, a number, true or false, or a list of those. None may be blank.
func (r record) texts(field string) (texts []string, err error) {
	value := r.get(field)
	if !value.Exists() {
		return nil, fmt.Errorf("the field %q is missing; this row has %s", field, r.fields())
	}
	for _, item := range value.Array() {
		content := item.Raw
		if item.Type == gjson.String {
			content = string(text.Decode([]byte(item.Str)))
		}
		switch {
		case item.Type == gjson.JSON:
			return nil, fmt.Errorf("%q holds an object or nested lists; name text within it, as in %q", field, field+".text")
		case item.Type == gjson.Null || strings.TrimSpace(content) == "":
			return nil, fmt.Errorf("%q is empty; fill it, or remove the row", field)
		case strings.ContainsRune(content, 0):
			return nil, fmt.Errorf("%q holds a NUL; remove it", field)
		}
		texts = append(texts, content)
	}
	if len(texts) == 0 {
		return nil, fmt.Errorf("%q is empty; fill it, or remove the row", field)
	}
	return texts, nil
}

// text puts each item of a list on a line of its own.
func (r record) text(field string) (string, error) {
	texts, err := r.texts(field)
	return strings.Join(texts, "\n"), err
}

var placeholder = text.LazyRegexp(`\{\{([^{}]+)\}\}`)

func fieldOf(mark string) string { return strings.TrimSpace(mark[2 : len(mark)-2]) }

// fill goes over the template once, so a row's own {{answer}} stays text.
func (r record) fill(template string) (string, error) {
	var problem error
	filled := placeholder().ReplaceAllStringFunc(template, func(mark string) string {
		text, err := r.text(fieldOf(mark))
		problem = cmp.Or(problem, err)
		return text
	})
	if most := maxText - 2*maxAnswers; len(filled) > most {
		return "", fmt.Errorf("the question is longer than %d KiB; shorten it", most>>10)
	}
	return strings.TrimRight(filled, " \t\n"), problem
}

func (r record) split(field string) (Split, error) {
	if field == "" {
		return "", nil
	}
	name, err := r.text(field)
	if err != nil {
		return "", err
	}
	if name = strings.ToLower(strings.TrimSpace(name)); slices.Contains([]string{"val", "valid", "dev"}, name) {
		return Validation, nil
	}
	return ParseSplit(name)
}
