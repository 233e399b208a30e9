package task

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

func (d *document) fail(key, format string, args ...any) {
	problem := fmt.Errorf("%s:%d: %s %w", d.file, d.line(key), shown(key), fmt.Errorf(format, args...))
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
	d.noteFile(fmt.Sprintf("task.toml:%d: %s", d.line(key), shown(key)), remark)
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

var index = text.LazyRegexp(`\.[0-9]+(\.|\z)`)

// shown spells a key as task.toml does, without indices.
func shown(key string) string { return text.EscapeLine(index().ReplaceAllString(key, "$1")) }

func join(table, key string) string {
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
