package text

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that word most likely misspells, or "" when
// none is close. Case is ignored, and the first of equally close words wins.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	// Two edits would turn a very short word into any other.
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

// distance counts two swapped letters as one edit.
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
