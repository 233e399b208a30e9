package secret

import (
	"os"
	"regexp"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Each shape's first group is what stays. Its hints are a quick test, since most text holds none.
var shapes = []struct {
	hints   []string
	pattern func() *regexp.Regexp
}{
	{[]string{"sk-"}, text.LazyRegexp(`(^|[^\w-])sk-[\w-]{16,}`)},
	{[]string{"gh", "github_pat_"}, text.LazyRegexp(`(^|\W)(?:gh[pousr]_|github_pat_)\w{20,}`)},
	{[]string{"earer", "EARER"}, text.LazyRegexp(`(?i)(\bbearer\s+)[\w.~+/=-]{16,}`)},
	{[]string{"efresh", "EFRESH", "ccess", "CCESS"}, text.LazyRegexp(`(?i)((?:refresh|access)[_-]?token\\?["']?\s*[:=]\s*\\?["']?)[\w.~+/=-]{12,}`)},
	{[]string{"eyJ"}, text.LazyRegexp(`(^|\W)eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`)},
	{[]string{"AIza", "ya29.", "1//"}, text.LazyRegexp(`(^|[^\w/])(?:AIza|ya29\.|1//)[\w-]{30,}`)},
}

// Redact is for logs, messages and reports. Beside the known secrets it removes what looks like a token, and writes the
// user's home folder as ~. It guesses, so it is never applied to a task's data or to what a harness is told.
func (s Set) Redact(text string) string {
	text = s.Text(text)
	for _, shape := range shapes {
		for _, hint := range shape.hints {
			if strings.Contains(text, hint) {
				text = shape.pattern().ReplaceAllString(text, "${1}"+Mask)
				break
			}
		}
	}
	home, _ := os.UserHomeDir()
	if home = strings.TrimRight(home, "/"); home == "" || !strings.Contains(text, home) {
		return text
	}
	whole := regexp.MustCompile(`(^|[^\w.~-])` + regexp.QuoteMeta(home) + `($|[^\w.-]|\.(?:\s|$))`)
	// Twice, since two that touch share the character between them.
	return whole.ReplaceAllString(whole.ReplaceAllString(text, "$1~$2"), "$1~$2")
}
