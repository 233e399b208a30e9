package secret

import (
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// This file decides which values are secrets. A missed secret gets stored, and an ordinary word that is masked spoils the agent's
// work. So the more a variable's name suggests a secret, the less evidence is required from its value.

// IsKey reports whether a value that was given as an API key is a real secret. A single word is not, nor is a placeholder such as
// "your-api-key", which is common in sample code and for servers that need no key.
func IsKey(value string) bool {
	return len(value) >= shortest && !isPlaceholder(value) && !isWord(value)
}

// SuggestedBy reports whether a variable's name has a word for a password or a key in it.
func SuggestedBy(name string) bool { return hasWord(name, passwordWords) || hasWord(name, keyWords) }

// InVariable reports whether the value of the variable with this name is a secret.
func InVariable(name, value string) bool {
	switch {
	case len(value) < shortest:
		return false
	case strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 && isReadable(value):
		return false // A file's path is no secret, even if the file holds one.
	case hasWord(name, passwordWords):
		return !isPlaceholder(value)
	case hasWord(name, keyWords):
		return IsKey(value)
	}
	if login := urlLogin().FindStringSubmatch(value); login != nil && !isPlaceholder(login[1]) {
		return true
	}
	if !isReadable(value) {
		return true
	}
	if (passphrase().MatchString(value) || chosenPassword().MatchString(value)) && !isPlaceholder(value) {
		return true
	}
	return (hasWord(value, passwordWords) || hasWord(value, keyWords)) && IsKey(value)
}

var (
	passwordWords = []string{"secret", "secrets", "pass", "password", "passwd", "passphrase", "passcode", "pwd", "pw"}
	keyWords      = []string{"key", "token", "credential", "credentials", "auth", "authorization", "cookie"}

	passphrase = text.LazyRegexp(`^[a-z]+([-_ ][a-z]+){3,}$`)
	// chosenPassword matches a word with a number after it, as people make up passwords: Autumn24 or autumn2024.
	chosenPassword = text.LazyRegexp(`\b(\p{Lu}\p{Ll}{3,}\d{2,}|\p{Ll}{4,}\d{4,})\b`)
	// urlLogin matches user:password@, in a URL or at the start of a database's address.
	urlLogin = text.LazyRegexp(`(?:^[\w.-]+|://[^/@\s:]*):([^/\s]\S*)@`)
	// piece matches a word, a number, or one of the words in a camelCase name.
	piece = text.LazyRegexp(`\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}+|\d+`)
)

// runs splits text into its runs of letters and digits.
func runs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) })
}

// hasWord reports whether a word of text ends in one of the words, ignoring case and trailing digits. So APIKEY and PASSWORD2
// match, and GIT_AUTHOR_NAME does not.
func hasWord(text string, words []string) bool {
	return slices.ContainsFunc(runs(strings.ToLower(text)), func(run string) bool {
		run = strings.TrimRightFunc(run, unicode.IsDigit)
		if run == "bypass" || run == "compass" {
			return false
		}
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(run, word) })
	})
}

// placeholderWords are what people write where a key or a password is asked for and none is needed.
var placeholderWords = strings.Fields(`a admin anthropic any anything api blank change default demo dev development disabled
	dummy empty enabled example fake false foo bar gemini goes here ignored insert is key litellm llama cpp lm local localhost
	me mock model my mysql needed no none not nothing null ollama openai openrouter pass password place holder postgres
	production proxy put real redis replace required root sample secret server set sk some staging string studio test
	testing the this todo token true unused used user value vllm whatever with your abc`)

// isPlaceholder reports whether value consists only of placeholderWords, of x's, and of digits that count up from 1.
func isPlaceholder(value string) bool {
	if strings.ContainsAny(value, "!@#^&") { // Not a placeholder: people add these symbols to meet the rules for a real password.
		return false
	}
	return !slices.ContainsFunc(runs(strings.ToLower(value)), func(run string) bool { return !placeholderRun().MatchString(run) }) &&
		len(runs(value)) > 0
}

var placeholderRun = text.LazyRegexp(`^(` + strings.Join(placeholderWords, "|") + `|x)*(1|12|123|1234|12345|123456|12345678)?$`)

// isWord reports whether value is one word that a person could have written.
func isWord(value string) bool {
	return piece().FindString(value) == value && !unicode.IsDigit(rune(value[0])) && isReadable(value)
}

// isReadable reports whether value is made of words and short numbers, like us-east-1, en_US.UTF-8 or
// /usr/lib/jvm/java-17-openjdk-amd64. A generated key has long or unpronounceable parts, or many short ones.
func isReadable(value string) bool {
	const maxJoints = 4
	joints := 0 // counts the places where a number, or one or two letters, adjoins other letters or digits
	for _, run := range runs(value) {
		pieces := piece().FindAllString(run, -1)
		short := 0
		for _, p := range pieces {
			if !isReadablePiece(p) {
				return false
			}
			if len(p) < 3 || unicode.IsDigit(rune(p[0])) {
				short++
			}
		}
		if len(run) > 8 && short > 1 || len(run) > 20 && len(pieces) > 1 {
			return false
		}
		joints += min(short, len(pieces)-1)
	}
	return joints <= maxJoints
}

var consonants = text.LazyRegexp(`(?i)[b-df-hj-np-tv-xz]{6}`)

func isReadablePiece(p string) bool {
	if unicode.IsDigit(rune(p[0])) {
		return len(p) <= len("20270101")
	}
	return len([]rune(p)) < 16 && !consonants().MatchString(p)
}
