// Package secret removes secrets from what a harness is told, and from what is stored or printed.
package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Mask is the text that replaces a secret.
const Mask = "[secret]"

// shortest is the least length of a secret. Masking a shorter value, such as the placeholder "x", would garble other text.
const shortest = 8

// Set is a list of known secrets, the longest first.
type Set []string

// With returns a copy of s that also has these values, each as it is and as JSON and URLs escape it. It leaves out values that
// are too short to mask.
func (s Set) With(values ...string) Set {
	s = slices.Clone(s)
	for _, value := range values {
		if len(value) >= shortest {
			s = append(s, spellings(value)...)
		}
	}
	// Mask longer secrets first. Masking one that is part of another would leave the rest of that one visible.
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(s)
}

func spellings(value string) []string {
	quoted, _ := json.Marshal(value)
	inJSON, inQuery := string(quoted[1:len(quoted)-1]), url.QueryEscape(value)
	inPath := strings.ReplaceAll(inQuery, "+", "%20")
	plainJSON := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(inJSON)
	return []string{value, inJSON, plainJSON, inQuery, inPath, strings.ReplaceAll(inPath, "%2F", "/")}
}

// Text returns text with [Mask] in place of each secret.
func (s Set) Text(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// Bytes is Text for bytes. It returns b itself if b holds no secret.
func (s Set) Bytes(b []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(b, []byte(secret)) {
			return []byte(s.Text(string(b)))
		}
	}
	return b
}

// Message masks the secrets in every exported string of the struct that m points to, at any depth.
func (s Set) Message(m any) { Clean(m, s.Text) }

// Clean applies clean to every exported string of the struct that m points to, at any depth.
func Clean(m any, clean func(string) string) { walk(reflect.ValueOf(m), clean) }

func walk(v reflect.Value, clean func(string) string) {
	switch v.Kind() {
	case reflect.String:
		if text := clean(v.String()); text != v.String() {
			v.SetString(text)
		}
	case reflect.Pointer:
		walk(v.Elem(), clean)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				walk(v.Field(i), clean)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), clean)
		}
	}
}

// shapes match text that looks like a token. A pattern's first group is the text before the token, which is kept. A pattern is
// tried only if the text holds one of its hints, which is quicker to test.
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
	// Replace twice, because two adjacent matches share the separator between them.
	return whole.ReplaceAllString(whole.ReplaceAllString(text, "$1~$2"), "$1~$2")
}
