package task

import (
	"regexp"
	"sync"
)

// pattern compiles on first use: every fence starts this program again, and reads no task.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
