package plain

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression on first use: every fence starts this program again, and needs none of them.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
