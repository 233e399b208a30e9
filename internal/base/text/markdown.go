package text

import "strings"

// EscapeMarkdown makes untrusted text safe as one line of Markdown. It escapes every character that could start
// inline markup, a block or an automatic link.
func EscapeMarkdown(content string) string {
	var b strings.Builder
	content = strings.TrimSpace(EscapeLine(content))
	leadingDigits := len(content) - len(strings.TrimLeft(content, "0123456789"))
	for i, r := range content {
		markup := strings.ContainsRune("\\`*_[]<>|~&#$@!", r)
		blockMarker := i == leadingDigits && strings.ContainsRune("-+=.)", r) // as in "- item" and "12. item"
		afterScheme := r == ':' && !strings.HasPrefix(content[i:], ": ")
		afterWWW := r == '.' && strings.EqualFold(content[max(0, i-3):i], "www")
		if markup || blockMarker || afterScheme || afterWWW {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
