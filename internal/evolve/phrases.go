package evolve

import (
	"iter"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// phraseWords in a row seldom match by chance.
const phraseWords = 8

// phrases are the runs of words in the tasks' instructions, whatever their case and punctuation.
type phrases map[string]bool

func (p phrases) add(text string) {
	for phrase := range phrasesOf(text) {
		p[phrase] = true
	}
}

func (p phrases) in(source files.Tree) bool {
	for _, data := range source {
		for phrase := range phrasesOf(strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(string(data))) {
			if p[phrase] {
				return true
			}
		}
	}
	return false
}

func phrasesOf(text string) iter.Seq[string] {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return func(yield func(string) bool) {
		for end := phraseWords; end <= len(words); end++ {
			if !yield(strings.Join(words[end-phraseWords:end], " ")) {
				return
			}
		}
	}
}
