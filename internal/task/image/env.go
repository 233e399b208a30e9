package image

import (
	"slices"
	"strings"
)

func lookup(env []string, name string) (value string, ok bool) {
	for _, pair := range slices.Backward(env) {
		if value, ok = strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

func assign(env []string, name, value string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(others, name+"="+value)
}
