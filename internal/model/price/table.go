package price

import "github.com/cavesson-dev/cavesson/internal/base/text"

// An Entry is what a table holds for one model.
type Entry struct {
	// Price is nil if the table has only traits for the model.
	*Price
	Traits
}

// A Table holds entries by PROVIDER/NAME. Nobody changes one once it is read.
type Table map[string]Entry

var dateSuffix = text.LazyRegexp(`-20\d\d(-[01]\d-[0-3]\d|[01]\d[0-3]\d)$`)

// Undated returns a model's name without the date at its end, if it has one.
func Undated(name string) string { return dateSuffix().ReplaceAllString(name, "") }

// Find returns the entry for the first of one model's names that t has, as it is or else without a date at its end.
// It returns the zero Entry for anything looser: gpt-5.5-pro costs six times as much as gpt-5.5.
func (t Table) Find(names ...string) Entry {
	for _, name := range names {
		if e, ok := t[name]; ok {
			return e
		}
	}
	for _, name := range names {
		if e, ok := t[Undated(name)]; ok {
			return e
		}
	}
	return Entry{}
}
