package text

import (
	"regexp"
	"strings"
)

// A reading must stand by itself, since one within a word, such as backup-2026-01-02.tar, may be the name of something.
const (
	beforeReading = `(^|[\s(\[=,"'])`
	afterReading  = `($|[\s)\]>,;"']|[.:](?:$|\s))`
)

// readings has a pattern for each kind of reading, whose two groups are the characters around it.
var readings = []struct {
	kind    string
	pattern func() *regexp.Regexp
}{
	// 0.52s, 0m1.204s, 0:01:02
	{"duration", LazyRegexp(beforeReading + `(?:(?:\d+m ?)?\d+(?:\.\d+)? ?(?:ns|[uµ]s|ms|s|secs?|seconds?)|0:\d\d:\d\d(?:\.\d+)?)` + afterReading)},
	// 10:15:03, after any date. One that ends its line or is quoted may name a file or a record, as a log's does not.
	{"time", LazyRegexp(beforeReading +
		`(?:\d{4}-\d\d-\d\d[T ]|\d\d/[A-Z][a-z]{2}/\d{4}[ :]|(?:[A-Z][a-z]{2},? +)?(?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2} \d{4}) +)?` +
		`\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?([ \t)\]>,;]|[.:][ \t])`)},
	// Only as in Python's <Foo object at 0x7f3a2c1d5e80>. Any other may be a token, or an address for a debugger.
	{"address", LazyRegexp(`( at )0x[0-9a-f]{12}([>,;])`)},
}

// EqualButForReadings reports whether two outputs of a command differ only in durations, times of day and objects' addresses, in places
// where those are unlikely to name anything that a later command could use.
func EqualButForReadings(a, b string) bool {
	return a == b || WithoutReadings(a) == WithoutReadings(b)
}

// mayHoldReading reports whether a digit is followed by a colon, a space or the first byte of a unit, as in every reading. It spares
// most lines the patterns, which are slow.
func mayHoldReading(line string) bool {
	for i := 1; i < len(line); i++ {
		if '0' <= line[i-1] && line[i-1] <= '9' && strings.IndexByte(":xnums\xc2 ", line[i]) >= 0 {
			return true
		}
	}
	return false
}

// WithoutReadings returns s with a placeholder for each reading that [EqualButForReadings] ignores.
func WithoutReadings(s string) string {
	var out strings.Builder
	for line := range strings.Lines(s) {
		if mayHoldReading(line) {
			line = lineWithoutReadings(line)
		}
		out.WriteString(line)
	}
	return out.String()
}

func lineWithoutReadings(s string) string {
	for _, r := range readings {
		blank := "${1}\x00" + r.kind + "\x00${2}"
		// Replace twice, because two adjacent matches share the separator between them.
		s = r.pattern().ReplaceAllString(r.pattern().ReplaceAllString(s, blank), blank)
	}
	return s
}
