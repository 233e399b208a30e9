package transcript

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// quotePrefix starts each line of others' text, and no line of ours.
const quotePrefix = "| "

// Quote returns others' text as escaped lines that each start with "| ", so that none can pass for a marker. It cuts the middle out
// of a text of more than maxBytes, and says so. An empty text gives no line.
func Quote(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return quoteLines(s)
	}
	head, tail := s[:maxBytes/2], s[len(s)-maxBytes/2:]
	// Cut between lines, unless that loses most of a half.
	if end := strings.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end+1]
	}
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/2 {
		tail = tail[start+1:]
	}
	gap := fmt.Sprintf("[%d of %d bytes left out here]\n", len(s)-len(head)-len(tail), len(s))
	return quoteLines(strings.ToValidUTF8(head, "")) + gap + quoteLines(strings.ToValidUTF8(tail, ""))
}

func quoteLines(s string) string {
	var b strings.Builder
	for line := range strings.Lines(s) {
		b.WriteString(quotePrefix + text.EscapeBlock(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return b.String()
}
