package evolve

import (
	"bytes"
	"maps"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// applyFiles carries a change over to another source, if the files that it touches are as they were.
func applyFiles(to, before, after files.Tree) (files.Tree, bool) {
	result, moved := maps.Clone(to), differingFiles(to, before)
	for name := range differingFiles(before, after) {
		if moved[name] {
			return nil, false
		}
		delete(result, name)
		if data, ok := after[name]; ok {
			result[name] = data
		}
	}
	return result, true
}

func differingFiles(a, b files.Tree) map[string]bool {
	names := map[string]bool{}
	for _, pair := range [][2]files.Tree{{a, b}, {b, a}} {
		for name, data := range pair[0] {
			if other, ok := pair[1][name]; !ok || !bytes.Equal(data, other) {
				names[name] = true
			}
		}
	}
	return names
}
