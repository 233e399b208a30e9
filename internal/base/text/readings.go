package text

// readings matches what a command prints of the clock or of its own memory: a duration, a date, a time of day, or an address. It must
// stand by itself, since one within a word, such as backup-2026-01-02.tar, may be the name of something.
var readings = LazyRegexp(`(^|[\s(\[=,"'])(?:` +
	`(?:\d+m ?)?\d+(?:\.\d+)? ?(?:ns|[uµ]s|ms|s|secs?|seconds?)` + // 0.52s, 0m1.204s
	`|(?:\d{4}-\d\d-\d\d[T ]|\d\d/[A-Z][a-z]{2}/\d{4}[ :]|(?:[A-Z][a-z]{2},? +)?(?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2} \d{4}) +)?` +
	`\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?` + // 10:15:03, after any date
	`|0x[0-9a-f]{12}` + // as in Python's <Foo object at 0x7f3a2c1d5e80>
	`)($|[\s)\]>,;"']|[.:](?:$|\s))`)

// EqualButForReadings reports whether two outputs of a command differ only in readings of the clock and in memory addresses. Those
// name nothing that a later command could use.
func EqualButForReadings(a, b string) bool {
	return a == b || withoutReadings(a) == withoutReadings(b)
}

func withoutReadings(s string) string {
	const blank = "${1}\x00${2}"
	// Replace twice, because two adjacent matches share the separator between them.
	return readings().ReplaceAllString(readings().ReplaceAllString(s, blank), blank)
}
