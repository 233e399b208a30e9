package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// A variety holds the values that the runs have for each thing, by the words for a difference in it.
type variety map[string]map[string]bool

func (v variety) note(words, value string) {
	if v[words] == nil {
		v[words] = map[string]bool{}
	}
	v[words][value] = true
}

func (v variety) warnings() (warnings []string) {
	for _, words := range slices.Sorted(maps.Keys(v)) {
		if len(v[words]) > 1 {
			warnings = append(warnings, fmt.Sprintf("The runs %s, which may explain a difference.", words))
		}
	}
	return warnings
}

// addConditions returns those that are part of a candidate's identity. A model's address is not: the same
// server may come back on another port.
func (l *loader) addConditions(s *runfolder.Folder) map[string]string {
	all := settings.Conditions(&s.Record)
	for words, value := range all {
		l.variety.note(words, value)
	}
	for _, m := range slices.Concat(s.Models, s.Aliases) {
		l.variety.note("reached "+m.Name+" at different base URLs", m.Address)
	}
	return all
}
