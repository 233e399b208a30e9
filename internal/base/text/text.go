// Package text decodes files that people write, caps long output, escapes untrusted text and suggests spellings.
package text

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Decode converts a text file's content to UTF-8 with LF line ends and no byte-order mark. Content without such a mark is not
// transcoded, even if it is invalid UTF-8. data is not modified.
func Decode(data []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // This cannot fail: invalid input is replaced.
	return bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n"))
}

// ReadFile reads a text file of at most limit bytes with [files.Read], and normalises it with [Decode].
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := files.Read(path, limit)
	if err != nil {
		return nil, err
	}
	return Decode(data), nil
}

// LazyRegexp returns a function that compiles a regular expression on first use. Every fence starts this binary again, and
// compiling at start-up would slow that down.
func LazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Nearest returns the known word that word most likely misspells, or "" when
// none is close. Case is ignored, and the first of equally close words wins.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	// Allow at most one edit for every two letters, since two edits would turn a very short word into any other.
	best, bound := "", min(max(2, length/3), length/2)
	for _, k := range known {
		if gap := utf8.RuneCountInString(k) - length; max(gap, -gap) > bound {
			continue
		}
		if d := distance(word, strings.ToLower(k)); d <= bound {
			best, bound = k, d-1
		}
	}
	return best
}

// distance is the Levenshtein distance, except that words that differ only by two swapped neighbouring letters are one edit apart.
func distance(a, b string) int {
	for i := 0; i+1 < len(a) && len(a) == len(b); i++ {
		if a[i] != b[i] {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
